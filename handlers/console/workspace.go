package console

import (
	"io"
	"mime/multipart"
	"net/http"
	"path"
	"strings"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/handlers/reply"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/workspace"
	"stoker/web"
	"stoker/web/form"
)

func (h console) workspacePage(c echo.Context, filePath string) (page web.WorkspacePage, err error) {
	page.Frame = h.frame(c)
	if page.Home, err = h.Workspace.Home(c.Request().Context(), page.Actor); filePath == "" {
		filePath = page.Home.Path
	}
	if err == nil {
		page.Entry, err = h.Workspace.Get(c.Request().Context(), page.Actor, filePath)
	}
	return page, err
}

// browse shows a folder, or a file in the editor.
func (h console) browse(c echo.Context) error {
	page, err := h.workspacePage(c, c.QueryParam("path"))
	if err != nil {
		return err
	}
	if page.Kind == compute.Folder {
		return show(c, http.StatusOK, web.FolderPage(page, query(c)))
	}
	if page.IsJupyter() && c.QueryParam("as") != "text" {
		return redirect(c, web.WorkspacePath("notebook", page.Path))
	}
	file, content, err := h.Workspace.Open(c.Request().Context(), page.Actor, page.Path)
	if err != nil {
		return err
	}
	defer content.Close()
	saved, err := io.ReadAll(io.LimitReader(content, form.MaxEditable+1))
	if page.File = file; err != nil {
		return err
	}
	return show(c, http.StatusOK, web.FilePage(page, form.ShowText(saved)))
}

func (h console) newFile(c echo.Context) error {
	page, err := h.workspacePage(c, c.QueryParam("path"))
	if err != nil {
		return err
	}
	return show(c, http.StatusOK, web.NewFilePage(page))
}

// inFolder returns the path of a name that somebody typed, or that an upload has.
func inFolder(folder, name string) (string, error) {
	if name = strings.TrimSpace(name); name == "" || name == "." {
		return "", fault.New(fault.Invalid, "Give it a name.")
	}
	return folder + "/" + name, nil
}

func (h console) saveFile(c echo.Context) (err error) {
	posted, err := c.FormParams()
	if err != nil {
		return err
	}
	ctx, actor := c.Request().Context(), auth.Actor(c)
	upload := workspace.Upload{Path: posted.Get("path"), Content: strings.NewReader(form.ParseText(posted)), Format: "RAW", Replaces: posted.Get("digest")}
	if upload.Overwrite = upload.Replaces != ""; upload.Overwrite {
		upload.Format = workspace.Unchanged
	} else if upload.Path, err = inFolder(upload.Path, posted.Get("name")); err != nil {
		return err
	}
	file, err := h.Workspace.Write(ctx, actor, upload)
	return proceed(c, web.WorkspacePath("", path.Dir(file.Path)), err)
}

func (h console) downloadFile(c echo.Context) error {
	file, content, err := h.Workspace.Open(c.Request().Context(), auth.Actor(c), c.QueryParam("path"))
	if err != nil {
		return err
	}
	return reply.Download(c, file.Name(), content)
}

func (h console) uploadFiles(c echo.Context) error {
	uploads, remove, err := reply.Files(c, "files")
	defer remove()
	if err != nil {
		return err
	}
	return reload(c, h.saveUploads(c, c.QueryParam("path"), uploads))
}

func (h console) saveUploads(c echo.Context, folder string, uploads []*multipart.FileHeader) error {
	if len(uploads) == 0 {
		return fault.New(fault.Invalid, "Choose a file to upload.")
	}
	for _, upload := range uploads {
		content, err := upload.Open()
		if err != nil {
			return err
		}
		_, err = h.Workspace.Write(c.Request().Context(), auth.Actor(c), workspace.Upload{
			Path: folder + "/" + upload.Filename, Content: content, Format: "RAW", Overwrite: c.FormValue("replace") != "",
		})
		if content.Close(); fault.Is(err, fault.Exists) {
			return fault.New(fault.Exists, "%v To replace it, tick that box.", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (h console) makeFolder(c echo.Context) error {
	folder, err := inFolder(c.QueryParam("path"), c.FormValue("name"))
	if err == nil {
		err = h.Workspace.MakeFolder(c.Request().Context(), auth.Actor(c), folder)
	}
	return reload(c, err)
}

func (h console) deleteFile(c echo.Context) error {
	filePath := c.QueryParam("path")
	return proceed(c, web.WorkspacePath("", path.Dir(filePath)), h.Workspace.Delete(c.Request().Context(), auth.Actor(c), filePath, true))
}
