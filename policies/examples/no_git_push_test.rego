package no_git_push_test

import data.postern

refused(given) if {
	some found in postern.deny with input as given
	found.code == "no_git_push"
}

request(path, query) := {"stage": "request", "request": {"path": path, "query": query}}

test_a_push_is_refused if {
	refused(request("/team/app.git/info/refs", "service=git-receive-pack"))
	refused(request("/team/app.git/git-receive-pack", ""))
}

test_a_fetch_passes if {
	not refused(request("/team/app.git/info/refs", "service=git-upload-pack"))
	not refused(request("/team/app.git/git-upload-pack", ""))
}
