# What a declared and a sniffed type say together.
package shipped.mime

# reading returns the types that the content may have. None of `possible` may
# be blocked. An allow list must name one type from each list in `needed`.
reading(declared, sniffed) := {"possible": names, "needed": [names]} if {
	generic(declared)
	vague(sniffed)
	names := [name | some name in [or_binary(declared), sniffed]; name != ""]
} else := {"possible": [sniffed], "needed": [[sniffed]]} if {
	generic(declared)
} else := {"possible": [declared], "needed": [[declared]]} if {
	vague(sniffed)
} else := {"possible": [declared, sniffed], "needed": [[declared]]} if {
	consistent(canonical(declared), canonical(sniffed))
} else := {"possible": [declared, sniffed], "needed": [[declared], [sniffed]]}

# unlisted returns the types that keep content out of an allow list.
unlisted(types, entries) := {names[0] |
	count(entries) > 0
	some names in types.needed
	not listed(names, entries)
}

listed(names, entries) if {
	some name in names
	some entry in entries
	matches(entry, name)
}

# Aliases count for whole names only, or application/* would take in scripts.
matches(entry, name) if canonical(entry) == canonical(name)

matches(entry, name) if {
	contains(entry, "*")
	glob.match(entry, null, name)
}

generic("")

generic(name) if canonical(name) == "application/octet-stream"

# Scripts, styles and pieces of HTML all sniff as plain text.
vague(sniffed) if sniffed in {"", "application/octet-stream", "text/plain"}

or_binary("") := "application/octet-stream"

or_binary(name) := name if name != ""

canonical(name) := object.get(aliases, name, name)

# consistent holds where the sniffer, which sees only the first bytes, gives
# this answer for honest content of the declared type.
consistent(name, name)

consistent(declared, sniffed) if declared in also_sniffs_as[sniffed]

consistent(declared, "application/xml") if endswith(declared, "+xml")

consistent(declared, "application/json") if endswith(declared, "+json")

consistent("application/json", sniffed) if endswith(sniffed, "+json")

consistent(declared, "application/zip") if endswith(declared, "+zip")

consistent(declared, "application/zip") if strings.any_prefix_match(declared, [
	"application/vnd.openxmlformats-officedocument.",
	"application/vnd.oasis.opendocument.",
])

# Any few lines with as many commas in each are CSV to the sniffer, and any
# that start like headers are mail.
consistent(declared, sniffed) if {
	sniffed in {"text/csv", "text/tab-separated-values", "message/rfc822"}
	textual(declared)
}

consistent(declared, sniffed) if {
	startswith(declared, "font/")
	startswith(sniffed, "font/")
}

textual(name) if startswith(name, "text/")

textual(name) if name in {"application/json", "application/x-ndjson", "application/yaml"}

# For a sniffed type, the declared types that it can stand for.
also_sniffs_as := {
	"application/atom+xml": {"application/xml"},
	"application/json": {"application/x-ndjson", "text/javascript"},
	"application/ogg": {"audio/ogg", "video/ogg"},
	"application/rss+xml": {"application/xml"},
	"application/x-ndjson": {"application/json"},
	"application/x-ole-storage": {"application/msword", "application/vnd.ms-excel", "application/vnd.ms-powerpoint"},
	"application/xhtml+xml": {"text/html"},
	"application/xml": {"text/html"},
	"application/zip": {"application/java-archive", "application/vnd.android.package-archive"},
	"audio/ogg": {"application/ogg"},
	"text/csv": {"application/vnd.ms-excel"},
	"text/html": {"application/xhtml+xml"},
	"video/mp4": {"audio/mp4", "video/iso.segment"},
	"video/ogg": {"application/ogg"},
	"video/webm": {"audio/webm"},
}

aliases := {
	"application/binary": "application/octet-stream",
	"application/csv": "text/csv",
	"application/download": "application/octet-stream",
	"application/ecmascript": "text/javascript",
	"application/font-woff": "font/woff",
	"application/font-woff2": "font/woff2",
	"application/force-download": "application/octet-stream",
	"application/jar": "application/java-archive",
	"application/javascript": "text/javascript",
	"application/jsonl": "application/x-ndjson",
	"application/ndjson": "application/x-ndjson",
	"application/rtf": "text/rtf",
	"application/unknown": "application/octet-stream",
	"application/vnd.rar": "application/x-rar-compressed",
	"application/x-dosexec": "application/vnd.microsoft.portable-executable",
	"application/x-download": "application/octet-stream",
	"application/x-executable": "application/x-elf",
	"application/x-font-otf": "font/otf",
	"application/x-font-ttf": "font/ttf",
	"application/x-font-woff": "font/woff",
	"application/x-gzip": "application/gzip",
	"application/x-javascript": "text/javascript",
	"application/x-mpegurl": "application/vnd.apple.mpegurl",
	"application/x-msdos-program": "application/vnd.microsoft.portable-executable",
	"application/x-msdownload": "application/vnd.microsoft.portable-executable",
	"application/x-pdf": "application/pdf",
	"application/x-rar": "application/x-rar-compressed",
	"application/x-sh": "text/x-shellscript",
	"application/x-sharedlib": "application/x-elf",
	"application/x-yaml": "application/yaml",
	"application/x-zip": "application/zip",
	"application/x-zip-compressed": "application/zip",
	"audio/mp3": "audio/mpeg",
	"audio/wave": "audio/wav",
	"audio/x-flac": "audio/flac",
	"audio/x-m4a": "audio/mp4",
	"audio/x-wav": "audio/wav",
	"binary/octet-stream": "application/octet-stream",
	"image/apng": "image/png",
	"image/jpg": "image/jpeg",
	"image/pjpeg": "image/jpeg",
	"image/vnd.microsoft.icon": "image/x-icon",
	"image/vnd.mozilla.apng": "image/png",
	"image/x-ms-bmp": "image/bmp",
	"text/ecmascript": "text/javascript",
	"text/json": "application/json",
	"text/xml": "application/xml",
	"text/yaml": "application/yaml",
}
