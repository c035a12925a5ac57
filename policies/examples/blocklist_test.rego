package blocklist_test

import data.postern

refused(given) if {
	some found in postern.deny with input as given
	found.code == "blocked_host"
}

request(host) := {"stage": "request", "request": {"host": host}}

test_a_blocked_host_is_refused[host] if {
	some host in ["paste.example.com", "eu.paste.example.com"]
	refused(request(host))
}

test_its_neighbours_pass[host] if {
	some host in ["example.com", "toothpaste.example.com"]
	not refused(request(host))
}

test_a_watched_host_is_only_noted if {
	given := request("wiki.example.com")
	not refused(given)
	"wiki.example.com is watched: anyone can edit it" in postern.warn with input as given
}
