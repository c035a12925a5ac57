package api

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"postern/internal/fault"
	"postern/internal/session"
)

// These types are as much of OpenAPI 3.1 as the routes need.
type (
	document struct {
		OpenAPI    string                          `json:"openapi"`
		Info       documentInfo                    `json:"info"`
		Paths      map[string]map[string]operation `json:"paths"`
		Components components                      `json:"components"`
	}
	documentInfo struct {
		Title   string `json:"title"`
		Version string `json:"version"`
	}
	components struct {
		Schemas  map[string]*jsonschema.Schema `json:"schemas"`
		Security map[string]securityScheme     `json:"securitySchemes"`
	}
	securityScheme struct {
		Type   string `json:"type"`
		Scheme string `json:"scheme"`
	}
	operation struct {
		ID         string                `json:"operationId"`
		Summary    string                `json:"summary"`
		Security   []map[string][]string `json:"security"`
		Parameters []parameter           `json:"parameters,omitempty"`
		Request    *body                 `json:"requestBody,omitempty"`
		Responses  map[string]*body      `json:"responses"`
	}
	parameter struct {
		Name     string             `json:"name"`
		In       string             `json:"in"`
		Required bool               `json:"required,omitempty"`
		Schema   *jsonschema.Schema `json:"schema"`
	}
	body struct {
		Description string           `json:"description,omitempty"`
		Content     map[string]media `json:"content,omitempty"`
	}
	media struct {
		Schema *jsonschema.Schema `json:"schema,omitempty"`
	}
)

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

func (a *API) openAPI() document {
	token := securityScheme{"http", "bearer"}
	doc := document{
		OpenAPI: "3.1.0", Info: documentInfo{"Postern", a.Version}, Paths: map[string]map[string]operation{},
		Components: components{
			Schemas:  map[string]*jsonschema.Schema{"Error": schemaOf[fault.Body](), "Reply": schemaOf[session.Reply]()},
			Security: map[string]securityScheme{"agent": token, "user": token},
		},
	}
	for _, rt := range a.routes {
		if rt.id == "" {
			continue
		}
		if doc.Paths[rt.path] == nil {
			doc.Paths[rt.path] = map[string]operation{}
		}
		doc.Paths[rt.path][strings.ToLower(rt.method)] = rt.operation()
	}
	return doc
}

func (rt route) operation() operation {
	status := max(rt.status, http.StatusOK)
	success := jsonBody(http.StatusText(status), rt.out)
	if rt.produces != "" {
		success.Content = map[string]media{rt.produces: {}}
	}
	op := operation{
		ID: rt.id, Summary: rt.summary, Security: []map[string][]string{},
		Responses: map[string]*body{strconv.Itoa(status): success, "default": jsonBody("A refusal or a failure", component("Error"))},
	}
	if rt.in != nil {
		op.Request = jsonBody("", rt.in)
	} else if rt.method == http.MethodPost && rt.out != nil {
		op.Request = &body{Content: map[string]media{"*/*": {}}}
	}
	if rt.who&agents != 0 {
		op.Security = append(op.Security, map[string][]string{"agent": {}})
	}
	if rt.who&people != 0 {
		op.Security = append(op.Security, map[string][]string{"user": append([]string{}, strings.Fields(string(rt.role))...)})
	}
	for _, match := range pathParameter.FindAllStringSubmatch(rt.path, -1) {
		op.Parameters = append(op.Parameters, parameter{match[1], "path", true, &jsonschema.Schema{Type: "string"}})
	}
	for _, name := range rt.query {
		op.Parameters = append(op.Parameters, parameter{name, "query", false, &jsonschema.Schema{Type: "string"}})
	}
	return op
}

func jsonBody(description string, schema *jsonschema.Schema) *body {
	if schema == nil {
		return &body{Description: description}
	}
	return &body{description, map[string]media{"application/json": {schema}}}
}

func component(name string) *jsonschema.Schema {
	return &jsonschema.Schema{Ref: "#/components/schemas/" + name}
}
