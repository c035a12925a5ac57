# Some agents may read, and change nothing. A site that changes things on a GET
# is not stopped by this.
package postern

read_only_agents := {"researcher"}

deny contains {"code": "read_only", "message": "this agent may not send data or open a WebSocket"} if {
	input.stage == "request"
	input.agent in read_only_agents
	request_writes
}

# The request would be refused anyway, but this tells the agent at its click.
deny contains {"code": "read_only", "message": sprintf("this agent may not %s", [kind])} if {
	input.stage == "action"
	input.agent in read_only_agents
	some kind in input.action.kinds
	kind in {"submit", "upload"}
}

request_writes if not input.request.method in {"GET", "HEAD", "OPTIONS"}

request_writes if input.request.upgrade
