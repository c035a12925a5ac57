# Postern does not start until this file has a scope.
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
