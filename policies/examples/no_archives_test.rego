package no_archives_test

import data.postern

refused(given) if {
	some found in postern.deny with input as given
	found.code == "no_archives"
}

response(declared, sniffed) := {"stage": "response", "response": {"mime": declared, "sniffed_mime": sniffed}}

test_a_declared_archive_is_refused if refused(response("application/zip", ""))

test_an_archive_served_as_a_pdf_is_refused if refused(response("application/pdf", "application/x-7z-compressed"))

test_a_pdf_passes if not refused(response("application/octet-stream", "application/pdf"))

test_a_saved_archive_is_refused if refused({"stage": "file", "file": {"mime": "application/x-tar"}})

test_another_saved_file_passes if not refused({"stage": "file", "file": {"mime": "text/csv"}})
