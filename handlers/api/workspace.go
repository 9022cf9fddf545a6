package api

import (
	"bytes"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/handlers/reply"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/workspace"
)

func (a api) workspaceRoutes(g *echo.Group, prefix string) {
	g.GET(prefix+"get-status", a.getFile)
	g.GET(prefix+"list", a.listFiles)
	g.GET(prefix+"export", a.exportFile)
	g.POST(prefix+"import", a.importFile)
	g.POST(prefix+"mkdirs", onObject("path", a.Workspace.MakeFolder))
	g.POST(prefix+"delete", a.deleteFile)
}

// fileRequest holds the parameters of every call of the Workspace API.
type fileRequest struct {
	Path      string       `json:"path"`
	Format    string       `json:"format"`
	Language  string       `json:"language"`
	Content   []byte       `json:"content"`
	Overwrite compute.Flag `json:"overwrite"`
	Recursive compute.Flag `json:"recursive"`
	Direct    bool         `json:"direct_download"`
}

func wireFile(f compute.File) object {
	wire := object{"path": f.Path, "object_type": f.Kind, "object_id": f.ID, "resource_id": strconv.FormatInt(f.ID, 10)}
	if f.Kind != compute.Folder {
		wire["created_at"], wire["modified_at"], wire["size"] = millis(f.CreatedAt), millis(f.ModifiedAt), f.Size
	}
	if f.Kind == compute.Notebook {
		wire["language"] = f.Language
	}
	return wire
}

func (a api) findFile(c echo.Context) (workspace.Entry, error) {
	var request fileRequest
	if err := decodeQuery(c, &request); err != nil {
		return workspace.Entry{}, err
	}
	return a.Workspace.Get(c.Request().Context(), auth.Actor(c), request.Path)
}

func (a api) getFile(c echo.Context) error {
	entry, err := a.findFile(c)
	return answer(c, wireFile(entry.File), err)
}

func (a api) getHome(c echo.Context) error {
	home, err := a.Workspace.Home(c.Request().Context(), auth.Actor(c))
	return answer(c, wireFile(home), err)
}

func (a api) listFiles(c echo.Context) error {
	entry, err := a.findFile(c)
	if entry.Kind != compute.Folder {
		entry.Children = []compute.File{entry.File}
	}
	return list(c, "objects", entry.Children, wireFile, err)
}

// maxInlineExport is the most that is sent as base64, which must be held in memory.
const maxInlineExport = 10 << 20

func (a api) exportFile(c echo.Context) error {
	var request fileRequest
	if err := decodeQuery(c, &request); err != nil {
		return err
	}
	file, content, err := a.Workspace.Open(c.Request().Context(), auth.Actor(c), request.Path)
	if err != nil {
		return err
	}
	defer content.Close()
	stored := map[bool]string{false: "SOURCE", true: "JUPYTER"}[file.Jupyter]
	switch asked := request.Format; {
	case asked != "" && asked != "AUTO" && asked != "RAW" && asked != stored:
		return fault.New(fault.Invalid, "%s is kept as %s, and Stoker does not convert it to %.20s.", file.Path, stored, asked)
	case request.Direct:
		return reply.Download(c, file.Name(), content)
	case file.Size > maxInlineExport:
		return fault.New(fault.Invalid, "%s is over %d MiB. Export it with direct_download=true.", file.Path, maxInlineExport>>20)
	}
	data, err := io.ReadAll(content)
	return answer(c, object{"content": data, "file_type": strings.TrimPrefix(path.Ext(file.Path), ".")}, err)
}

func (a api) importFile(c echo.Context) error {
	var request fileRequest
	if !reply.IsMultipart(c.Request()) {
		if err := decodeDiscreetly(c, &request); err != nil {
			return err
		}
		return a.writeFile(c, request, bytes.NewReader(request.Content))
	}
	files, remove, err := reply.Files(c, "content")
	defer remove()
	if err != nil {
		return err
	}
	request = fileRequest{
		Path: c.FormValue("path"), Format: c.FormValue("format"), Language: c.FormValue("language"),
		Overwrite: compute.Flag(strings.EqualFold(c.FormValue("overwrite"), "true")),
	}
	if len(files) == 0 { // a part with no file name is a value
		return a.writeFile(c, request, strings.NewReader(c.FormValue("content")))
	}
	content, err := files[0].Open()
	if err != nil {
		return err
	}
	defer content.Close()
	return a.writeFile(c, request, content)
}

func (a api) writeFile(c echo.Context, r fileRequest, content io.Reader) error {
	upload := workspace.Upload{Path: r.Path, Content: content, Format: r.Format, Language: r.Language, Overwrite: bool(r.Overwrite)}
	_, err := a.Workspace.Write(c.Request().Context(), auth.Actor(c), upload)
	return done(c, err)
}

func (a api) deleteFile(c echo.Context) error {
	var request fileRequest
	if _, err := decodeBody(c, &request); err != nil {
		return err
	}
	return done(c, a.Workspace.Delete(c.Request().Context(), auth.Actor(c), request.Path, bool(request.Recursive)))
}
