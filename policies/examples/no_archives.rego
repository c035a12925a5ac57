# No archives in any scope, whatever they are called or served as. An office
# file is a zip inside, and is refused too if its first bytes do not say more.
package postern

archive_types := {
	"application/gzip", "application/java-archive", "application/lzip", "application/vnd.ms-cab-compressed",
	"application/vnd.rar", "application/x-7z-compressed", "application/x-archive", "application/x-bzip2",
	"application/x-cpio", "application/x-gzip", "application/x-rar-compressed", "application/x-rpm",
	"application/x-tar", "application/x-xar", "application/x-xz", "application/x-zip-compressed",
	"application/zip", "application/zstd",
}

deny contains {"code": "no_archives", "message": sprintf("%s is an archive", [type])} if {
	input.stage == "response"
	some type in {input.response.mime, input.response.sniffed_mime}
	type in archive_types
}

# Uploads, and what a page saves from blob: or data:, are never a response.
deny contains {"code": "no_archives", "message": sprintf("%s is an archive", [input.file.mime])} if {
	input.stage == "file"
	input.file.mime in archive_types
}
