# The same at every stage, so that no response's decision is found there either.
package postern

deny contains "the admin area is out of bounds" if regex.match(`/admin(/|$)`, input.request.url)
