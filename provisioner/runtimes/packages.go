package runtimes

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const uvRequirement = "uv==0.14.0"

// installSpark makes the runtime's virtual environment.
func (l layout) installSpark(ctx context.Context, progress func(string)) error {
	return l.withUV(ctx, l.packagesDir, progress, map[string]string{"requirements.txt": l.requirements}, func(uv step) error {
		if err := uv("making a Python environment", "venv", "--quiet", "--allow-existing", "--python", l.python.Executable, l.packagesDir); err != nil {
			return err
		}
		return uv("installing Apache Spark "+l.spark+" (about 550 MB)", l.pipInstall("--require-hashes")...)
	})
}

func (l layout) installML(ctx context.Context, progress func(string)) error {
	return l.withUV(ctx, l.mlDir, progress, map[string]string{"requirements.txt": mlPackages}, func(uv step) error {
		return uv("installing the ML packages (several GB)", l.pipInstall("--require-hashes", "--no-deps", "--target", l.mlDir)...)
	})
}

// installCustom takes only wheels, since building a package would run its code outside any node.
func (l layout) installCustom(ctx context.Context, progress func(string)) error {
	files := map[string]string{
		"requirements.txt": strings.Join(l.custom.Packages, "\n"),
		"overrides.txt":    "pyspark; sys_platform == 'none'", // the layer below has it
		"constraints.txt":  "pandas<3",
	}
	return l.withUV(ctx, l.customDir, progress, files, func(uv step) error {
		return uv("installing its packages", l.pipInstall("--only-binary", ":all:", "--overrides", "overrides.txt", "--constraints", "constraints.txt", "--target", l.customDir)...)
	})
}

// pipInstall compiles, since nodes cannot write bytecode to the runtime and every Python worker would do it anew.
func (l layout) pipInstall(options ...string) []string {
	return append([]string{"pip", "install", "--python", l.installation().Python, "--compile-bytecode", "--requirements", "requirements.txt"}, options...)
}

// step runs uv, and tells people what for.
type step func(purpose string, args ...string) error

// withUV fills a layer by running uv in a scratch folder that holds some files.
func (l layout) withUV(ctx context.Context, dir string, progress func(string), files map[string]string, fill func(uv step) error) error {
	scratch := filepath.Join(dir, ".scratch") // on the same disk, so that uv can link, not copy
	err := os.Mkdir(scratch, 0o700)
	defer os.RemoveAll(scratch)
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(scratch, name), []byte(text), 0o600))
	}
	if err != nil {
		return err
	}

	pipSettings, _ := exec.CommandContext(ctx, l.python.Executable, "-m", "pip", "config", "list").Output()
	env := append(uvSettings(string(pipSettings)), os.Environ()...) // what the user set for uv itself comes later, and wins
	env = append(env, "UV_CACHE_DIR="+filepath.Join(scratch, "cache"), "TMPDIR="+scratch, "UV_PYTHON_DOWNLOADS=never", "NO_COLOR=1")
	if index := l.repositories.PyPI; index != DefaultRepositories().PyPI {
		env = append(env, "UV_INDEX_URL="+index, "PIP_INDEX_URL="+index)
	}
	run := func(purpose string, command ...string) error {
		progress(purpose)
		return runStep(ctx, command, env, scratch, func(line string) { progress(purpose + ": " + line) })
	}

	uv, err := exec.LookPath("uv")
	if err != nil {
		uv = filepath.Join(scratch, "tools", "bin", "uv")
		if err := run("fetching uv", l.python.Executable, "-m", "pip", "install", "--quiet", "--quiet", "--target", filepath.Join(scratch, "tools"), uvRequirement); err != nil {
			return fmt.Errorf("%w\nStoker needs pip or uv, and a package index that they can reach", err)
		}
	}
	return fill(func(purpose string, args ...string) error { return run(purpose, append([]string{uv}, args...)...) })
}

// uvSettings translates the output of "pip config list" for uv, which does not read pip's settings.
// That output has the files' and the environment's.
func uvSettings(pipSettings string) (env []string) {
	variables := map[string]string{
		"index-url": "UV_INDEX_URL", "extra-index-url": "UV_EXTRA_INDEX_URL", "find-links": "UV_FIND_LINKS",
		"trusted-host": "UV_INSECURE_HOST", "cert": "SSL_CERT_FILE", "client-cert": "SSL_CLIENT_CERT", "proxy": "ALL_PROXY",
	}
	for _, section := range []string{"global.", "install.", ":env:."} { // each outranks those before it
		for line := range strings.Lines(pipSettings) {
			name, quoted, _ := strings.Cut(strings.TrimSpace(line), "=")
			name, inSection := strings.CutPrefix(name, section)
			if !inSection || variables[name] == "" {
				continue
			}
			value := strings.TrimSpace(strings.ReplaceAll(strings.Trim(quoted, `'"`), `\n`, " "))
			if name == "find-links" {
				value = strings.Join(slices.DeleteFunc(strings.Fields(value), isMissingFolder), ",")
			}
			if value != "" {
				env = append(env, variables[name]+"="+value)
			}
		}
	}
	return env
}

// isMissingFolder reports whether a link is one that pip passes over and uv would fail on.
func isMissingFolder(link string) bool {
	_, err := os.Stat(link)
	return err != nil && !strings.Contains(link, "://")
}

// runStep runs a command and tells of what it downloads and builds. A failure carries its last words.
func runStep(ctx context.Context, command, env []string, dir string, tell func(line string)) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env, cmd.Dir, cmd.SysProcAttr = env, dir, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	output, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	var last []string
	for lines := bufio.NewScanner(output); lines.Scan(); {
		line := strings.TrimSpace(lines.Text())
		last = append(last[max(0, len(last)-9):], line)
		if verb, _, _ := strings.Cut(line, " "); verb == "Downloading" || verb == "Building" || verb == "Installed" {
			tell(strings.ToLower(line[:1]) + line[1:])
		}
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", filepath.Base(command[0]), strings.Join(command[1:3], " "), err, strings.Join(last, "\n"))
	}
	return nil
}
