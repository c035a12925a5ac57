# A team's rule that reads the URL. Every request has its own, so no request's
# decision is ever found in the cache.
package postern

deny contains "the admin area is out of bounds" if {
	input.stage == "request"
	regex.match(`/admin(/|$)`, input.request.url)
}
