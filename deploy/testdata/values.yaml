# The other side of each switch in the chart.
autoscaling: {enabled: false}
clamd: {address: "tcp://clamd.example:3310"}
service: {clusterIP: 192.0.2.10}
serviceAccountName: postern
publicURL: https://postern.example.com
podAnnotations: {team: security}
envFrom: [{secretRef: {name: passwords}}]
imagePullSecrets: [{name: registry}]
networkPolicy:
  agents: {namespaces: [restricted], label: "", allowDNS: true}
  apiFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}}]
config: |
  scope "shop" { url_patterns = ["shop.example.com"] }
policies:
  office.rego: |
    package postern

    deny contains "read only" if input.request.method == "DELETE"
