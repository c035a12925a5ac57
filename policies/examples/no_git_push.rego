# Agents may clone and fetch, and may not push. Both use POST, so a read-only
# rule cannot tell them apart. A forge's own API is another way to write.
package postern

deny contains {"code": "no_git_push", "message": "agents may not push", "hint": "hand the change to a person as a patch"} if {
	input.stage == "request"
	git_push
}

git_push if "git-receive-pack" in split(lower(input.request.path), "/")

# Refusing the first step gives git a clear error. A client can skip that step.
git_push if "service=git-receive-pack" in split(input.request.query, "&")
