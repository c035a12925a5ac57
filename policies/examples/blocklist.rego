# Hosts that are cut out of wider patterns, from blocklist/data.json. A host
# under "watched" is only noted in the log, which is how to try a new entry.
package postern

deny contains {"code": "blocked_host", "message": sprintf("%s is blocked: %s", [name, why])} if {
	input.stage == "request"
	some name in host_and_parents
	why := data.blocklist.blocked[name]
}

warn contains sprintf("%s is watched: %s", [name, why]) if {
	input.stage == "request"
	some name in host_and_parents
	why := data.blocklist.watched[name]
}

# Looking these up costs the same however long the list is.
host_and_parents contains concat(".", array.slice(labels, i, count(labels))) if {
	labels := split(input.request.host, ".")
	some i, _ in labels
}
