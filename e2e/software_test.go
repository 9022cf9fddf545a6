package e2e

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"
)

func (s *server) write(path string, content []byte) {
	s.t.Helper()
	require.NoError(s.t, s.call("2.0/workspace/import", object{"path": path, "format": "RAW", "content": content, "overwrite": true}, nil))
}

func (c cluster) install(libraries ...object) {
	c.t.Helper()
	require.NoError(c.t, c.call("2.0/libraries/install", object{"cluster_id": c.id, "libraries": libraries}, nil))
}

// libraries waits for them to settle, and returns "STATUS message" for each.
func (c cluster) libraries() (statuses []string) {
	c.t.Helper()
	eventually(c.t, "the libraries", func() bool {
		var answer struct {
			Statuses []struct {
				Status   string
				Messages []string
			} `json:"library_statuses"`
		}
		require.NoError(c.t, c.call("2.0/libraries/cluster-status?cluster_id="+c.id, nil, &answer))
		statuses = nil
		for _, library := range answer.Statuses {
			if strings.HasSuffix(library.Status, "ING") {
				return false
			}
			statuses = append(statuses, strings.Join(append([]string{library.Status}, library.Messages...), " "))
		}
		return true
	})
	return statuses
}

func wheel(t *testing.T, name, code string) playwright.InputFile {
	var content bytes.Buffer
	archive, info := zip.NewWriter(&content), name+"-1.0.dist-info/"
	for path, text := range map[string]string{
		name + ".py": code, info + "METADATA": "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1.0\n",
		info + "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n", info + "RECORD": "",
	} {
		file, err := archive.Create(path)
		require.NoError(t, err)
		fmt.Fprint(file, text)
	}
	require.NoError(t, archive.Close())
	return playwright.InputFile{Name: name + "-1.0-py3-none-any.whl", MimeType: "application/zip", Buffer: content.Bytes()}
}

func pypi(requirement string) object { return object{"pypi": object{"package": requirement}} }

// usesLibraries gives, for each executor, what it makes of a Python package, a Maven class and the init scripts' file.
const usesLibraries = `
def task(_):
    import humanize, os, time
    time.sleep(0.5)
    return humanize.intword(1000000) + open(os.environ["HOME"] + "/scripts").read() + os.environ["SPARK_LOCAL_IP"]
frame = spark.range(0, 8, 1, 8).select(F.udf(task)("id"), F.expr("java_method('org.atteo.evo.inflector.English', 'plural', if(id < 0, '', 'child'))"))
result = [row[1] + " " + row[0].split("127.")[0] for row in set(frame.collect())]`

func TestLibrariesAndInitScriptsReachEveryNode(t *testing.T) {
	s := startServer(t, "")
	ui := s.signIn()
	ui.open("/init-scripts")
	ui.follow("Add script")
	ui.fill("Name", "Mark the node")
	ui.fill("Script", "printf ', global' >> ~/scripts")
	ui.audit("script-form")
	ui.press("Save")
	ui.sees("#scripts", "Enabled")
	ui.audit("scripts")

	ui.follow("Workspace")
	ui.follow("New file")
	ui.fill("Name", "setup.sh")
	ui.fill("Content", "seq 30\necho no such tool >&2\nexit 3")
	ui.audit("file")
	ui.press("Save")
	ui.sees("#files", "setup.sh")

	t.Log("a script that fails says which, how, and its last lines")
	ui.open("/clusters/new")
	ui.fill("Workers", "1")
	ui.ok(ui.GetByText("Advanced options").Click())
	ui.fill("Init scripts", "/Workspace/Users/admin/setup.sh")
	ui.audit("software-form")
	ui.press("Create")
	c := cluster{s, ui.clusterID()}
	reason := c.await("TERMINATED").Termination
	require.Equal(t, "INIT_SCRIPT_FAILURE", reason.Code)
	require.Regexp(t, `^The init script /Workspace/Users/admin/setup.sh failed on \S+: exit code 3.$`, reason.Parameters.Message)
	ui.sees("#cluster-head pre", "30\nno such tool")
	ui.audit("script-failure")

	s.write("/Users/admin/setup.sh", []byte("\uFEFF#!/bin/bash\r\nset -e\r\nprintf \", $DB_IS_DRIVER \" >> ~/scripts\r\n"+
		"echo $DB_CLUSTER_ID $DB_DRIVER_IP $(id -u)\r\ntest $DB_IS_DRIVER = FALSE || /databricks/python/bin/pip --version\r\n"))
	c.install(pypi("humanize==4.12.1"), object{"maven": object{"coordinates": "org.atteo:evo-inflector:1.3"}},
		object{"maven": object{"coordinates": "org.apache.commons:commons-text:1.15.0", "exclusions": []string{"org.apache.commons:commons-lang3"}}})
	c.do("start")
	info := c.await("RUNNING")
	require.Equal(t, []string{"INSTALLED", "INSTALLED", "INSTALLED"}, c.libraries())
	const outcome = `"children 1.0 million, global, FALSE "`
	client := c.attach()
	require.Equal(t, "["+outcome+"]", client.run(usesLibraries))
	require.Regexp(t, `(?s)INIT_SCRIPTS_STARTED: Running 2 init scripts.*INIT_SCRIPTS_FINISHED: The driver has run 2`, c.events())
	var log struct{ Text string }
	c.observe("logs/read", url.Values{"node": {"worker-1"}, "name": {"init-2-setup_sh"}}, &log)
	require.Regexp(t, "^"+c.id+" "+info.Driver.Address+" [1-9]", log.Text)
	jars, err := client.onExecutor(`return " ".join(sorted(os.listdir("/databricks/jars")))`)
	require.NoError(t, err)
	require.Equal(t, `"org.apache.commons_commons-text-1.15.0.jar org.atteo_evo-inflector-1.3.jar"`, jars)

	t.Log("a running cluster takes a wheel, and an open session finds it")
	ui.follow("Libraries")
	ui.ok(ui.role("radio", "Upload").Check())
	ui.ok(ui.labelled("Files").SetInputFiles([]playwright.InputFile{wheel(t, "greeting", "word = 'hello'")}))
	ui.press("Install")
	ui.sees("#libraries", "greeting-1.0")
	c.install(pypi("humanize<1"))
	require.Regexp(t, `(?s)^INSTALLED .*,FAILED .*conflicting dependencies`, strings.Join(c.libraries()[3:], ","))
	word, err := client.onExecutor("import greeting; return greeting.word")
	require.NoError(t, err)
	require.Equal(t, `"hello"`, word)
	ui.sees("#libraries pre", "conflicting")
	ui.audit("libraries")
	ui.press("Uninstall humanize<1")
	ui.press("Uninstall /Users/admin/libraries/greeting-1.0-py3-none-any.whl")
	ui.sees("#libraries", "Goes at restart")
	ui.count("#libraries pre", 0)
	ui.follow("Workspace")
	ui.audit("workspace")

	t.Log("a restart installs nothing, and an added worker has it all")
	c.do("restart")
	c.await("RUNNING")
	ui.open("/clusters/" + c.id)
	ui.sees("#run", "Init scripts")
	require.NotContains(t, ui.text("#run"), "Libraries")
	c.do("resize", object{"num_workers": 2})
	c.await("RUNNING")
	require.Equal(t, "["+outcome+", "+outcome+"]", c.attach().run(usesLibraries))
}

// The devices are plain files, so this shows how they are handed out, and nothing of CUDA.
func TestAnAdminsRuntimeWithCometGPUsAndASmallDisk(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(dir+"/tools/bin", 0o755))
	for name, content := range map[string]string{"nvidia0": "", "nvidia1": "", "tools/bin/greet": "#!/bin/sh\nprintf hello"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755))
	}
	s := startServer(t, fmt.Sprintf(`
gpus: [%[1]s/nvidia0, %[1]s/nvidia1]
node_types: [{id: gpu, category: GPU, cores: 1, memory_mb: 2048, disk_gb: 1, gpus: 1}]
runtimes: [{key: 18.0.x-own-scala2.13, name: Own, base: "auto:latest-lts", gpu: true, packages: [humanize==4.12.1], paths: [%[1]s/tools]}]`, dir))
	c := s.create(object{"spark_version": "18.0.x-own-scala2.13", "runtime_engine": "PHOTON", "num_workers": 1, "enable_elastic_disk": true})
	client := c.attach()
	found, err := client.onExecutor(`import humanize, pyspark
return f"{humanize.__version__} {subprocess.getoutput('greet')} {len(glob.glob('/dev/nvidia?'))} {pyspark.TaskContext.get().resources()['gpu'].addresses}"`)
	require.NoError(t, err)
	require.Equal(t, `"4.12.1 hello 1 ['0']"`, found)
	require.ErrorContains(t, s.call("2.1/clusters/create", object{"spark_version": "18.0.x-own-scala2.13"}, nil), "only 0 of 2 are free")

	client.run(`spark.range(0, 100000, 1, 4).write.parquet("ids")`)
	query := strings.Replace(shuffleQuery, "range(0, 100000, 1, 4)", "parquet.`/tmp/ids`", 1)
	require.Equal(t, shuffleRows, client.sql(query))
	require.Contains(t, client.sql("explain "+query), "CometHashAggregate")

	ui := s.signIn()
	ui.open("/clusters/" + c.id)
	ui.sees("#spec", "Comet 1.")
	ui.follow("Spark 4.1.4")
	ui.sees("#packages", "humanize")
	ui.audit("runtimes")

	fill := func(name string) {
		_, _ = client.onExecutor(`subprocess.run("fallocate -l 1G ~/` + name + `", shell=True)`)
	}
	fill("first")
	c.awaitEvent("EXPANDED_DISK: On worker-1, the disk was nearly full, and grew from 1 to 2 GiB.")
	c.do("update", object{"update_mask": "enable_elastic_disk", "cluster": object{}})
	fill("second")
	c.awaitEvent("DID_NOT_EXPAND_DISK: On worker-1")
	c.awaitEvent("NODES_LOST: The worker-1 node overfilled its disk of 2 GiB")
}
