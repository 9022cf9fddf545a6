package console

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/a-h/templ"
	"github.com/gorilla/websocket"
	"github.com/labstack/echo/v4"

	"stoker/handlers/reply"
	"stoker/internal/fault"
	"stoker/web"
)

// A live page is served twice at one address: as HTML, and as a websocket that renders the same view
// again whenever something changes, for whoever the session then is. Each socket has a goroutine of its
// own and reads current state, so a slow browser falls behind alone and then catches up in one step.

// view reads what a page shows.
type view func(echo.Context) (templ.Component, error)

// feed adds data that is not HTML to a page's socket.
type feed struct {
	wake <-chan struct{}
	// next adds to the message whatever is new.
	next func(message) error
	stop func()
}

type message map[string]any

const (
	heartbeat    = time.Second // also how soon a session that has ended loses its sockets
	quietestFeed = 4 * time.Second
	fastestFeed  = 50 * time.Millisecond
	writeTimeout = 20 * time.Second

	// closeAndReload tells the page that it may no longer be shown. Reloading says why.
	closeAndReload = 4000
)

func (h console) live(render view, openFeed func(echo.Context) (feed, error)) echo.HandlerFunc {
	return func(c echo.Context) error {
		if !websocket.IsWebSocketUpgrade(c.Request()) {
			page, err := render(c)
			if err != nil {
				return err
			}
			return show(c, http.StatusOK, page)
		}

		data := feed{next: func(message) error { return nil }, stop: func() {}}
		if openFeed != nil {
			var err error
			if data, err = openFeed(c); err != nil {
				return err
			}
		}
		defer data.stop()
		socket, err := h.upgrade(c)
		if err != nil {
			return nil // the upgrader has answered
		}
		defer socket.Close()
		if err := h.stream(c, socket, render, data); err != nil {
			refusal, _ := reply.Refusal(c.Request(), err)
			closeWith(socket, refusal)
		}
		return nil
	}
}

func (h console) upgrade(c echo.Context) (*websocket.Conn, error) {
	return (&websocket.Upgrader{CheckOrigin: h.Gate.SameOrigin}).Upgrade(c.Response(), c.Request(), nil)
}

// refuseSocket accepts a socket only to close it, since a script cannot see why a handshake failed.
func (h console) refuseSocket(c echo.Context, refusal *fault.Error) {
	if socket, err := h.upgrade(c); err == nil {
		closeWith(socket, refusal)
		socket.Close()
	}
}

func closeWith(socket *websocket.Conn, refusal *fault.Error) {
	code := closeAndReload
	if refusal.Code == fault.Internal {
		code = websocket.CloseInternalServerErr
	}
	_ = socket.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(code, ""), time.Now().Add(time.Second))
}

// stream sends the page's changes until the browser leaves, or returns why it may not go on.
func (h console) stream(c echo.Context, socket *websocket.Conn, render view, data feed) error {
	ctx, leave := context.WithCancel(c.Request().Context())
	defer leave()
	socket.SetReadLimit(512)
	go func() {
		_, _, _ = socket.ReadMessage() // the browser only ever says goodbye
		leave()
	}()
	changed, unsubscribe := h.Clusters.Changes(c.Param("id"))
	defer unsubscribe()
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()

	var sentHTML string
	var sentAt time.Time
	for {
		html, err := h.liveRegions(c, render)
		if err != nil {
			return err
		}
		update := message{}
		if html != sentHTML {
			update["html"], sentHTML = html, html
		}
		if err := data.next(update); err != nil {
			return err
		}
		if len(update) > 0 || time.Since(sentAt) >= quietestFeed {
			sentAt = time.Now()
			if socket.SetWriteDeadline(sentAt.Add(writeTimeout)) != nil || socket.WriteJSON(update) != nil {
				return nil
			}
		}

		time.Sleep(fastestFeed)
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-data.wake:
		case <-ticker.C:
		}
	}
}

func (h console) liveRegions(c echo.Context, render view) (string, error) {
	var html strings.Builder
	err := h.Gate.RequireSession(func(c echo.Context) error {
		page, err := render(c)
		if err != nil {
			return err
		}
		return templ.RenderFragments(c.Request().Context(), &html, page, web.Live)
	})(c)
	return html.String(), err
}
