# A file is judged as it enters quarantine, at its verdict and at each
# hand-over. Go, and not this policy, withholds one that is still scanning.
package postern

import data.shipped.mime
import data.shipped.refusal

deny contains {
	"code": "file_not_clean",
	"message": sprintf("the file is withheld: its scan status is %q", [input.file.scan_status]),
	"hint": "no setting releases a file that a scan has not called clean",
} if {
	input.stage == "file"
	not input.file.scan_status in {"scanning", "clean"}
}

deny contains refusal.downloads_disabled if {
	input.stage == "file"
	input.file.direction != "upload"
	not data.scopes[input.scope].downloads
}

deny contains refusal.too_large if {
	input.stage == "file"
	input.file.size > data.scopes[input.scope].downloads.max_bytes
}

deny contains found if {
	input.stage == "file"
	some found in refusal.blocked_types(mime.reading(input.file.mime, ""))
}

deny contains found if {
	input.stage == "file"
	input.file.direction != "upload"
	types := mime.reading(input.file.mime, "")
	some found in (refusal.unlisted_types(types) | refusal.download_types(types))
}
