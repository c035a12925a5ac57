# The refusals that responses and files share.
package shipped.refusal

import data.shipped.mime

downloads_disabled := {
	"code": "downloads_disabled",
	"message": sprintf("this is a download, and scope %q allows none", [input.scope]),
	"hint": sprintf("add a downloads block to scope %q", [input.scope]),
}

too_large := {
	"code": "file_too_large",
	"message": sprintf("the file is over the limit of %d bytes", [data.scopes[input.scope].downloads.max_bytes]),
	"hint": sprintf("raise max_mb in the downloads block of scope %q", [input.scope]),
}

blocked_types(types) := {found |
	some name in types.possible
	some entry in data.scopes[input.scope].blocked_mime_types
	mime.matches(entry, name)
	found := {
		"code": "mime_not_allowed",
		"message": sprintf("the type %s is blocked", [name]),
		"hint": sprintf("remove %q from blocked_mime_types of scope %q", [entry, input.scope]),
	}
}

unlisted_types(types) := {found |
	some name in mime.unlisted(types, data.scopes[input.scope].allowed_mime_types)
	found := {
		"code": "mime_not_allowed",
		"message": sprintf("the type %s is not allowed", [name]),
		"hint": sprintf("add %q to allowed_mime_types of scope %q", [name, input.scope]),
	}
}

download_types(types) := {found |
	some name in mime.unlisted(types, data.scopes[input.scope].downloads.allowed_mime_types)
	found := {
		"code": "mime_not_allowed",
		"message": sprintf("the type %s is not allowed as a download", [name]),
		"hint": sprintf("add %q to allowed_mime_types in the downloads block of scope %q", [name, input.scope]),
	}
}
