package read_only_test

import data.postern

refused(given) if {
	some found in postern.deny with input as given
	found.code == "read_only"
}

request(agent, method, upgrade) := {"stage": "request", "agent": agent, "request": {"method": method, "upgrade": upgrade}}

action(kinds) := {"stage": "action", "agent": "researcher", "action": {"kinds": kinds}}

test_reading_passes if not refused(request("researcher", "GET", false))

test_writing_is_refused[method] if {
	some method in ["POST", "PUT", "PATCH", "DELETE", "PROPPATCH"]
	refused(request("researcher", method, false))
}

test_a_websocket_is_refused if refused(request("researcher", "GET", true))

test_other_agents_may_write if not refused(request("restock", "POST", false))

test_submitting_is_refused if refused(action(["submit"]))

test_downloading_passes if not refused(action(["download"]))
