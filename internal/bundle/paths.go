package bundle

import (
	"regexp"
	"strings"
)

// LocalFile is a file that a job names by a path from its own file's folder.
type LocalFile struct {
	Path   string
	IsCode bool // a task runs it, and it may import the modules beside it
	// Move has the job name it by a path in the workspace.
	Move func(to string)
}

// remote matches what is no local path: one in the workspace, or a URL.
var remote = regexp.MustCompile(`^(/|\w{2,}:|$)`)

// LocalFiles returns the files that must be uploaded with the job.
func (j Job) LocalFiles() (files []LocalFile) {
	add := func(holder object, field string, isCode bool) {
		if path := textOf(holder[field]); !remote.MatchString(path) {
			files = append(files, LocalFile{path, isCode, func(to string) { holder[field] = to }})
		}
	}
	each := func(list any, visit func(object)) {
		for _, item := range items(list) {
			if item, ok := item.(object); ok {
				visit(item)
			}
		}
	}
	cluster := func(holder object) {
		each(at(holder, "new_cluster")["init_scripts"], func(script object) { add(at(script, "workspace"), "destination", false) })
	}
	task := func(t object) {
		cluster(t)
		add(at(t, "notebook_task"), "notebook_path", true)
		add(at(t, "spark_python_task"), "python_file", true)
		add(at(t, "sql_task", "file"), "path", false)
		each(t["libraries"], func(library object) {
			for _, kind := range []string{"whl", "jar", "requirements"} {
				add(library, kind, false)
			}
		})
	}
	task(j.settings)
	each(j.settings["tasks"], task)
	each(j.settings["job_clusters"], cluster)
	each(j.settings["environments"], func(environment object) {
		lines := items(at(environment, "spec")["dependencies"])
		for i, line := range lines {
			path, listed := strings.CutPrefix(textOf(line), "-r ")
			if path = strings.TrimSpace(path); (listed || strings.HasSuffix(path, ".whl") && !strings.Contains(path, "://")) && !remote.MatchString(path) {
				files = append(files, LocalFile{path, false, func(to string) { lines[i] = map[bool]string{true: "-r "}[listed] + to }})
			}
		}
	})
	return files
}
