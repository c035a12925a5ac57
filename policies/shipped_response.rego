# Facts about the response that is being judged.
package shipped.response

import data.shipped.mime
import data.shipped.refusal

# Redirects and empty bodies carry types that mean nothing.
has_content if {
	not input.response.status in {101, 204, 205, 301, 302, 303, 304, 307, 308}
	input.response.size != 0
	input.request.method != "HEAD"
}

# A client's own claim never spares a scan.
verified_subresource if {
	input.request.verified
	not input.request.resource_type in {"", "document"}
}

plain_text if input.response.mime == "text/plain"

plain_text if {
	input.response.mime == ""
	input.response.sniffed_mime == "text/plain"
}

type_refusals contains found if {
	scope := data.scopes[input.scope]
	count(scope.allowed_mime_types) + count(scope.blocked_mime_types) > 0
	has_content
	types := mime.reading(input.response.mime, input.response.sniffed_mime)
	some found in (refusal.blocked_types(types) | refusal.unlisted_types(types))
}
