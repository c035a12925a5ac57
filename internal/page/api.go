// Package page drives the tabs of one browser. It knows no policy.
package page

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"postern/internal/cdp"
)

type Driver struct{}
type Size struct{ Width, Height int }
type Point struct{ X, Y float64 }
type DownloadState int

const (
	DownloadBegan DownloadState = iota
	DownloadProgress
	DownloadCompleted
	DownloadCanceled
)

type Download struct {
	GUID, URL, Name string
	Bytes           int64
	State           DownloadState
}
type State struct {
	URL, Title           string
	Status               int
	Tabs                 []Tab
	Dialog               *Dialog
	Loading, FileChooser bool
}
type Tab struct {
	Index      int
	URL, Title string
	Current    bool
}
type Dialog struct{ Type, Message, Default string }
type Element struct {
	Role, Name, Tag, InputType, FieldName, Charset, Href, Origin, Identity string
	Submits, InForm, Editable, Sealed                                      bool
	MinLength, MaxLength                                                   int
}
type ClickOptions struct {
	Button    string
	Count     int
	Modifiers []string
}
type Signs struct{ Password, Captcha bool }
type ScreenshotOptions struct {
	Element        *Element
	FullPage, JPEG bool
	Hide           []string
}
type ConsoleMessage struct {
	Seq                 int
	Level, Text, Source string
}

var errTodo = errors.ErrUnsupported

func Attach(context.Context, *cdp.Conn, string) (*Driver, error) { return nil, errTodo }
func (*Driver) OnDownload(func(Download))                        {}
func (*Driver) CancelDownload(string)                            {}
func (*Driver) Share()                                           {}
func (*Driver) LastClick() (Point, time.Time)                    { return Point{}, time.Time{} }
func (*Driver) Viewport() Size                                   { return Size{} }
func (*Driver) Console() ([]ConsoleMessage, int)                 { return nil, 0 }
func (*Driver) State(context.Context) (State, error)             { return State{}, errTodo }
func (*Driver) Signs(context.Context) (Signs, error)             { return Signs{}, errTodo }
func (*Driver) Attribute(context.Context, *Element, string) (string, bool, error) {
	return "", false, errTodo
}
func (*Driver) Navigate(context.Context, string) error                        { return errTodo }
func (*Driver) Back(context.Context) error                                    { return errTodo }
func (*Driver) Forward(context.Context) error                                 { return errTodo }
func (*Driver) Reload(context.Context) error                                  { return errTodo }
func (*Driver) Settle(context.Context, time.Duration) error                   { return errTodo }
func (*Driver) NewTab(context.Context) error                                  { return errTodo }
func (*Driver) SelectTab(context.Context, int) error                          { return errTodo }
func (*Driver) CloseTab(context.Context, int) error                           { return errTodo }
func (*Driver) Resize(context.Context, Size) error                            { return errTodo }
func (*Driver) Click(context.Context, *Element, ClickOptions) error           { return errTodo }
func (*Driver) Hover(context.Context, *Element) error                         { return errTodo }
func (*Driver) Type(context.Context, *Element, string, bool) error            { return errTodo }
func (*Driver) SetChecked(context.Context, *Element, bool) error              { return errTodo }
func (*Driver) Select(context.Context, *Element, []string) error              { return errTodo }
func (*Driver) Drag(context.Context, *Element, *Element) error                { return errTodo }
func (*Driver) Scroll(context.Context, *Element, float64, float64) error      { return errTodo }
func (*Driver) Press(context.Context, string) error                           { return errTodo }
func (*Driver) TypeKeys(context.Context, string) error                        { return errTodo }
func (*Driver) ClickAt(context.Context, Point, ClickOptions) error            { return errTodo }
func (*Driver) MoveTo(context.Context, Point) error                           { return errTodo }
func (*Driver) WheelAt(context.Context, Point, float64, float64) error        { return errTodo }
func (*Driver) SetFiles(context.Context, *Element, []string) error            { return errTodo }
func (*Driver) HandleDialog(context.Context, bool, string) error              { return errTodo }
func (*Driver) WaitText(context.Context, string, bool) error                  { return errTodo }
func (*Driver) AddInitScript(context.Context, string) error                   { return errTodo }
func (*Driver) Fill(context.Context, *Element, string, bool) error            { return errTodo }
func (*Driver) ImportState(context.Context, []byte) error                     { return errTodo }
func (*Driver) Snapshot(context.Context, *Element, int) (string, error)       { return "", errTodo }
func (*Driver) Find(context.Context, string) (*Element, error)                { return nil, errTodo }
func (*Driver) At(context.Context, Point) (*Element, error)                   { return nil, errTodo }
func (*Driver) Focused(context.Context) (*Element, error)                     { return nil, errTodo }
func (*Driver) Text(context.Context, *Element) (string, error)                { return "", errTodo }
func (*Driver) HTML(context.Context, *Element) (string, error)                { return "", errTodo }
func (*Driver) Value(context.Context, *Element) (string, error)               { return "", errTodo }
func (*Driver) Screenshot(context.Context, ScreenshotOptions) ([]byte, error) { return nil, errTodo }
func (*Driver) PDF(context.Context, []string) (io.ReadCloser, error)          { return nil, errTodo }
func (*Driver) Evaluate(context.Context, string, *Element) (json.RawMessage, error) {
	return nil, errTodo
}
func (*Driver) CodeBoxes(context.Context, *Element) ([]*Element, error) { return nil, errTodo }
func (*Driver) ExportState(context.Context) ([]byte, error)             { return nil, errTodo }
