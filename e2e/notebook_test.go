package e2e

import (
	"os"
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"
)

// runCell types code into the last cell, runs it, and waits for its output to hold a text.
func (b *tab) runCell(code, shows string) {
	b.t.Helper()
	editor := b.Locator(".cell textarea").Last()
	b.ok(editor.Fill(code))
	b.ok(editor.Press("Shift+Enter"))
	b.ok(expect.Locator(b.Locator(".cell:nth-last-child(2)")).ToContainText(shows, playwright.LocatorAssertionsToContainTextOptions{Timeout: new(float64(patience.Milliseconds()))}))
}

func TestNotebooksAndSQL(t *testing.T) {
	s := startServer(t, "")
	c := s.create(object{"cluster_name": "analytics", "num_workers": 1})
	s.write("/Users/admin/Sales.ipynb", []byte(ipynb("# Sales by day\nFrom **ten** rows. <script>alert(1)</script> [x](javascript:alert(1))",
		`dbutils.widgets.text("least", "2")
spark.range(10).selectExpr("id day", "id * id amount", "if(id = 3, null, '<b>' || id) note").write.saveAsTable("sales")`,
		"%sql\nselect * from sales where day >= :least order by day limit 4",
		`sales = spark.table("sales").orderBy("day").toPandas()
sales.plot(x="day", y="amount", figsize=(7, 2));`, "sales.head(2)", "")))
	ui := s.signIn()
	ui.open("/workspace")
	ui.follow("Sales.ipynb")
	c.await("RUNNING")
	ui.press("Run all")
	ui.sees(".prose strong", "ten")
	ui.count(".outputs .table tbody tr", 4)
	ui.sees(".outputs .table", "<b>2")
	ui.count(".outputs img", 1)
	ui.ok(ui.Locator(".outputs iframe").ScrollIntoViewIfNeeded())
	ui.ok(expect.Locator(ui.FrameLocator(".outputs iframe").Locator("table")).ToContainText("amount"))
	ui.sees("#saved", "Saved")
	ui.audit("notebook")

	t.Log("output streams, survives the server and the page, and is interrupted")
	ui.allow("WebSocket connection", "ERR_CONNECTION", "ERR_EMPTY_RESPONSE", "Content Security Policy", "409")
	ui.runCell("print('be' + 'gun')\nspark.sql(\"select java_method('java.lang.Thread', 'sleep', id + 600000) from range(1)\").collect()", "begun")
	s.kill()
	ui.ok(ui.Locator(".cell textarea").Last().Fill("typed while it was down"))
	ui.sees("#unsaved", "cannot be reached")
	s.start()
	ui.open("/workspace/notebook?path=/Users/admin/Sales.ipynb")
	ui.ok(expect.Locator(ui.Locator(".cell textarea").Last()).ToHaveValue("typed while it was down"))
	ui.sees("[data-active]", "Running")
	ui.press("Interrupt")
	ui.sees(".cell:nth-last-child(2) footer", "Interrupted")
	ui.runCell("spark.range(700).count() + len(sales)", "710")

	t.Log("HTML can do nothing")
	ui.runCell(`from IPython.display import HTML
display(HTML('<img src=x onerror="top.document.title=1;alert(1)"><script>alert(2)</script>'), 6 * 7)`, "42")

	t.Log("each context has its own process and packages")
	ui.runCell("%pip install humanize==4.12.1", "Successfully installed")
	ui.runCell(`import humanize; from pyspark.sql.functions import udf
spark.range(1).select(udf(lambda n: humanize.intword(n + 10**6))("id")).first()[0]`, "1.0 million")
	s.runSDK("sdk_commands.py")
	ui.runCell("dbutils.library.restartPython(); len(sales) * 11", "110")
	ui.runCell("import humanize; print('sales' in dir(), humanize.__version__)", "False 4.12.1")
	ui.follow("analytics")
	ui.sees("#notebooks", "MiB")
	ui.audit("attached")

	t.Log("it wakes its cluster, reattaches, and finds the table")
	c.do("update", object{"update_mask": "num_workers", "cluster": object{"num_workers": 0}})
	c.do("delete")
	c.await("TERMINATED")
	ui.follow("/Users/admin/Sales.ipynb")
	ui.runCell("%sql select sum(amount) from sales", "285")
	ui.sees("#saved", "Saved")
	s.write("/Users/admin/Sales.ipynb", []byte(ipynb("theirs")))
	ui.ok(ui.Locator(".cell textarea").Last().Fill("mine"))
	ui.sees("#unsaved", "Somebody else")
	ui.press("Save mine as a copy")
	ui.sees("h1", "Sales 20")
	ui.ok(expect.Locator(ui.Locator(".cell textarea").Last()).ToHaveValue("mine"))
	c.do("delete")

	t.Log("a warehouse has the table too")
	ui.follow("Warehouses")
	ui.follow("Create warehouse")
	ui.fill("Name", "Reports")
	ui.audit("warehouse-form")
	ui.press("Save")
	ui.sees("#warehouses", "Starting")
	ui.audit("warehouses")
	s.runSDK("sdk_sql.py")
	ui.follow("Reports")
	ui.fill("Statement", "select day, -amount loss, '=' || note note from sales order by day;")
	ui.press("Run")
	ui.sees("#result", "1–10 of 10")
	ui.audit("sql")
	download, err := ui.ExpectDownload(func() error { return ui.role("link", "Download CSV").Click() })
	ui.ok(err)
	path, err := download.Path()
	ui.ok(err)
	saved, err := os.ReadFile(path)
	ui.ok(err)
	require.Contains(t, string(saved), "day,loss,note\n0,0,'=<b>0\n1,-1,'=<b>1\n2,-4,'=<b>2\n3,-9,\n")
}
