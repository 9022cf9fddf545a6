package console

import (
	"cmp"
	"net/http"
	"path"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/handlers/reply"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/web"
	"stoker/web/form"
)

func (h console) libraries(c echo.Context) (templ.Component, error) {
	page, err := h.clusterPage(c)
	if err != nil {
		return nil, err
	}
	states, err := h.Clusters.Libraries(c.Request().Context(), page.Actor, page.ID)
	var files []compute.File
	if err == nil && !c.IsWebSocket() { // the form is not live
		files, err = h.Workspace.Libraries(c.Request().Context(), page.Actor)
	}
	return web.ClusterLibraries(page, states, files), err
}

func (h console) installLibrary(c echo.Context) error {
	ctx, actor, id := c.Request().Context(), auth.Actor(c), c.Param("id")
	if err := h.Clusters.CheckInstall(ctx, actor, id); err != nil {
		return err
	}
	libraries, err := h.postedLibraries(c)
	if err != nil {
		return err
	}
	return reload(c, h.Clusters.InstallLibraries(ctx, actor, id, libraries))
}

// postedLibraries returns those that the form names. Uploads go to the user's home, where other clusters can have them too.
func (h console) postedLibraries(c echo.Context) (libraries []compute.Library, err error) {
	if !reply.IsMultipart(c.Request()) {
		return form.ParseLibraries(c.FormValue)
	}
	uploads, remove, err := reply.Files(c, "files")
	defer remove()
	if err != nil || c.FormValue("source") != form.FromUpload {
		libraries, parseErr := form.ParseLibraries(c.FormValue)
		return libraries, cmp.Or(err, parseErr)
	}
	home, err := h.Workspace.Home(c.Request().Context(), auth.Actor(c))
	folder := path.Join(home.Path, "libraries")
	for _, upload := range uploads {
		library, known := compute.FileLibrary(path.Join(folder, upload.Filename))
		if libraries = append(libraries, library); !known {
			return nil, fault.New(fault.Invalid, "%.200s is no library. Upload a .whl, a .jar, or requirements in a .txt file.", upload.Filename)
		}
	}
	return libraries, cmp.Or(err, h.saveUploads(c, folder, uploads))
}

func (h console) uninstallLibrary(c echo.Context) error {
	library, err := form.ReadLibrary(c.FormValue("library"))
	if err == nil {
		err = h.Clusters.UninstallLibraries(c.Request().Context(), auth.Actor(c), c.Param("id"), []compute.Library{library})
	}
	if err != nil {
		return err
	}
	return c.NoContent(http.StatusNoContent)
}
