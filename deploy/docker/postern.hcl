# The config of deploy/compose.yaml. config.example.hcl has every setting.

data_dir = "/var/lib/postern"

listen {
  proxy           = "0.0.0.0:8080"
  api             = "0.0.0.0:8081"
  public_url      = "http://127.0.0.1:8081"
  allow_plaintext = true # only the host's loopback and the Compose networks reach these
}

scan { clamd = "tcp://clamd:3310" }

pool { max = 4 }

scope "example" {
  url_patterns = ["https://example.com/**"]
  downloads {}
}

agent "example" {
  # No token fits this. `postern token` prints one, and its token_sha256.
  token_sha256 = "0000000000000000000000000000000000000000000000000000000000000001"
  scopes       = ["example"]
}
