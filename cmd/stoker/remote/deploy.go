package remote

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"stoker/internal/bundle"
	"stoker/internal/compute"
)

func (c client) deploy(file string, variables map[string]string) error {
	b, err := readBundle(file)
	if err != nil {
		return err
	}
	user, err := c.userName()
	if err != nil {
		return err
	}
	if err := b.Resolve(user, variables); err != nil {
		return fmt.Errorf("%s:\n%w", file, err)
	}
	var home struct{ Path string }
	if err := c.get("stoker/workspace/home", nil, &home); err != nil {
		return err
	}
	var deployed []record
	for _, j := range b.Jobs {
		if j.Name() == "" {
			return fmt.Errorf("%s: give the job a name, by which the next deploy finds it", j.File)
		}
		folder := home.Path
		if other := j.RunAs(); other != "" && !strings.EqualFold(other, user) { // who must be able to read the files
			folder = path.Join(compute.Homes, other)
		}
		stored, err := c.deployJob(j, user, path.Join(folder, ".bundle", strings.NewReplacer("/", "_", `\`, "_", "..", "_").Replace(j.Name())))
		if deployed = append(deployed, stored); err != nil {
			return fmt.Errorf("job %s:\n%w", j.Name(), err)
		}
	}
	if c.asJSON {
		return c.print(deployed)
	}
	return nil
}

func readBundle(file string) (b bundle.Bundle, err error) {
	files := []string{filepath.Clean(file)}
	for i := 0; i < len(files); i++ {
		opened, err := os.Open(files[i])
		if err != nil {
			return b, err
		}
		text, err := io.ReadAll(io.LimitReader(opened, bundle.MaxBytes+1))
		if err := cmp.Or(err, opened.Close(), b.Add(files[i], text)); err != nil {
			return b, fmt.Errorf("%s:\n%w", files[i], err)
		}
		for _, pattern := range b.Includes {
			included := glob(filepath.Dir(file), pattern)
			if len(included) == 0 && !strings.Contains(pattern, "*") {
				return b, fmt.Errorf("%s includes %s, which does not exist", file, pattern)
			}
			files = append(files, slices.DeleteFunc(included, func(f string) bool { return slices.Contains(files, f) })...)
		}
	}
	return b, nil
}

// glob returns the files that a pattern from a job file matches. Only its * is special.
func glob(dir, pattern string) []string {
	literal := strings.NewReplacer(`\`, `\\`, "[", `\[`, "?", `\?`)
	matches, _ := filepath.Glob(filepath.Join(literal.Replace(dir), literal.Replace(strings.ReplaceAll(pattern, `\`, "/"))))
	return slices.DeleteFunc(matches, func(match string) bool {
		info, err := os.Stat(match)
		return err != nil || info.IsDir()
	})
}

func (c client) deployJob(j bundle.Job, user, folder string) (record, error) {
	uploads, err := stage(j, folder)
	if err != nil {
		return nil, err
	}
	for _, local := range slices.Sorted(maps.Keys(uploads)) {
		if err := c.upload(local, uploads[local]); err != nil {
			return nil, fmt.Errorf("upload %s: %w", local, err)
		}
	}
	fields := j.Fields()
	fields.Set("deployment", object{"kind": "BUNDLE", "metadata_file_path": path.Join(folder, j.Key)})

	existing, err := jobs.all(c, url.Values{"name": {j.Name()}})
	existing = slices.DeleteFunc(existing, func(other record) bool {
		return other.text("creator_user_name") != user || other.text(jobs.nameField) != j.Name()
	})
	saved, verb := append(existing, record{})[0], "Updated"
	switch grants := fields["access_control_list"]; {
	case err != nil:
	case len(existing) > 1:
		err = fmt.Errorf("you have %d jobs of this name; delete or rename all but one", len(existing))
	case len(existing) == 0:
		verb, err = "Created", c.post(jobs.api+"create", fields, &saved)
	default:
		delete(fields, "access_control_list")
		if err = c.post(jobs.api+"reset", object{"job_id": saved["job_id"], "new_settings": fields}, nil); err == nil && grants != nil {
			err = c.send(http.MethodPut, "2.0/permissions/jobs/"+saved.text("job_id"), object{"access_control_list": grants}, nil)
		}
	}
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(c.narration(), "%s job %s, with %s: %s/jobs/%s\n", verb, j.Name(), compute.Plural(len(uploads), "file"), c.host, saved.text("job_id"))
	stored, err := jobs.get(c, saved.text("job_id"))
	c.noteNoEffect(stored)
	return stored, err
}

// stage points a job at the workspace, and returns where there each local file goes. The folder is named after
// the contents, so that neither a run under way nor a deploy that is refused ever mixes old files with new.
func stage(j bundle.Job, folder string) (uploads map[string]string, err error) {
	root, err := filepath.Abs(filepath.Dir(j.File))
	if err != nil {
		return nil, err
	}
	named, locals, uploads := j.LocalFiles(), []string(nil), map[string]string{}
	for _, file := range named {
		matches := glob(root, file.Path)
		for _, extension := range []string{".ipynb", ".py", ".sql"} {
			if len(matches) == 0 && file.IsCode {
				matches = glob(root, file.Path+extension)
			}
		}
		if len(matches) == 0 {
			return nil, fmt.Errorf("there is no file %s in %s", file.Path, root)
		} else if len(matches) > 1 {
			return nil, fmt.Errorf("%s must name one file in %s, but matches %d", file.Path, root, len(matches))
		}
		if locals, uploads[matches[0]] = append(locals, matches[0]), ""; file.IsCode {
			for _, module := range modules(filepath.Dir(matches[0])) {
				uploads[module] = ""
			}
		}
	}
	for local := range uploads {
		for !strings.HasPrefix(local, strings.TrimSuffix(root, "/")+"/") {
			root = filepath.Dir(root)
		}
	}
	code := sha256.New()
	for _, local := range slices.Sorted(maps.Keys(uploads)) {
		content, err := os.ReadFile(local)
		if err != nil {
			return nil, err
		}
		if sum := sha256.Sum256(content); strings.HasSuffix(local, ".whl") || strings.HasSuffix(local, ".jar") { // a cluster that has it knows it by its path
			uploads[local] = path.Join(folder, fmt.Sprintf("%.6x", sum), filepath.Base(local))
		} else {
			fmt.Fprintf(code, "%s %x\n", strings.TrimPrefix(local, root), sum)
		}
	}
	for local, remote := range uploads {
		uploads[local] = cmp.Or(remote, path.Join(folder, fmt.Sprintf("%.6x", code.Sum(nil)), strings.TrimPrefix(local, root)))
	}
	for i, file := range named {
		file.Move(uploads[locals[i]])
	}
	return uploads, nil
}

// modules returns the Python files of a folder and of the packages in it.
func modules(dir string) []string {
	files := glob(dir, "*.py")
	for _, marker := range glob(dir, "*/__init__.py") {
		files = append(files, modules(filepath.Dir(marker))...)
	}
	return files
}
