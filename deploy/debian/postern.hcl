# Until this file has a scope and an agent, Postern allows nothing.
# /usr/share/doc/postern/config.example.hcl has every setting.

data_dir = "/var/lib/postern"

// scope "example" {
//   url_patterns = ["https://example.com/**"]
// }
//
// agent "example" {
//   token_sha256 = "…" # from `postern token`
//   scopes       = ["example"]
// }
