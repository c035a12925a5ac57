# No long query strings or paths to third parties: they are the easy way to
# carry out what an agent has read. This narrows the channel, and many short
# requests still get through. It does not go by input.request.page, which a
# proxy client can forge.
package postern

first_parties := {"example.com", "supplier.example"} # with their subdomains

third_party_limits := {"query": 128, "path": 256}

deny contains {"code": "url_too_long", "message": sprintf("a third party gets a %s of at most %d characters", [part, limit])} if {
	input.stage == "request"
	not to_first_party
	some part, text in {"query": input.request.query, "path": input.request.path}
	limit := third_party_limits[part]
	count(text) > limit
}

to_first_party if input.request.host in first_parties

to_first_party if {
	some name in first_parties
	endswith(input.request.host, concat("", [".", name]))
}
