package postern

deny contains {
	"code": "scripts_disabled",
	"message": sprintf("scope %q does not allow scripts", [input.scope]),
	"hint": sprintf("set allow_scripts = true in scope %q", [input.scope]),
} if {
	input.stage == "action"
	"eval" in input.action.kinds
	not data.scopes[input.scope].allow_scripts
}

confirm contains sprintf("an action of kind %q needs a person's approval", [kind]) if {
	input.stage == "action"
	some kind in input.action.kinds
	kind in data.scopes[input.scope].confirm_actions
}

deny contains {
	"code": "secret_not_allowed",
	"message": sprintf("scope %q may not use the secret %q", [input.scope, input.secret.name]),
	"hint": sprintf("add %q to secrets of scope %q", [input.secret.name, input.scope]),
} if {
	input.stage == "secret"
	not startswith(input.secret.name, "login:") # a saved login is lent by its user, and no scope lists it
	not input.secret.name in data.scopes[input.scope].secrets
}
