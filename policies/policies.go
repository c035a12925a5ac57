// Package policies holds the Rego that Postern ships, and the JSON Schema of
// the input that every policy reads.
package policies

import "embed"

// FS holds the shipped Rego, its tests and [SchemaFile].
//
//go:embed *.rego input.schema.json
var FS embed.FS

// SchemaFile is the name in [FS] of the input's JSON Schema.
const SchemaFile = "input.schema.json"
