package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"stoker/provisioner/node"
)

// Where things are inside a sandbox.
const (
	insideWorkDir    = "/local_disk0"
	insideSharedDir  = "/tmp"
	insideStorageDir = "/dbfs"
	insideSocketDir  = "/run/stoker"
	insideExecutable = "/run/bin/stoker"
)

// nobody is the account of a node whose server is root.
const nobody = 65534

// systemPaths are what a node sees of the host: programs, libraries and public settings.
var systemPaths = strings.Fields(`/usr /bin /sbin /lib /lib32 /lib64 /nix/store /sys/devices/system/cpu
	/sys/kernel/mm/transparent_hugepage /etc/alternatives /etc/ld.so.* /etc/resolv.conf /etc/nsswitch.conf /etc/host.conf
	/etc/services /etc/protocols /etc/localtime /etc/timezone /etc/os-release /etc/mime.types /etc/fonts /etc/java*
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/pki/ca-trust /etc/pki/java
	/etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/crypto-policies`)

// isolation returns the start of a bwrap command line. Nodes share the host's network, since user
// code must reach data; everything that listens there has a secret.
func isolation() []string {
	args := []string{"bwrap", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--cap-drop", "ALL"}
	if os.Geteuid() == 0 {
		// Only root can mount from under root's home, so it is the agent that becomes nobody.
		args = append(args, "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID")
	} else {
		args = append(args, "--unshare-user")
	}
	args = append(args, "--proc", "/proc", "--dev", "/dev")
	for _, path := range visibleSystemPaths() {
		args = append(args, expose("--ro-bind-try", path, path)...)
	}
	return args
}

func visibleSystemPaths() (paths []string) {
	for _, pattern := range systemPaths {
		matches, _ := filepath.Glob(pattern)
		paths = append(paths, matches...)
	}
	return paths
}

// expose mounts a host path. It makes the folders above it first, since bwrap's own are for root only.
func expose(how, source, target string) []string {
	return []string{"--dir", filepath.Dir(target), how, source, target}
}

// Account returns the user and the group that nodes run as: the server's own, unless that is root.
func Account() (uid, gid int) {
	if os.Geteuid() == 0 {
		return nobody, nobody
	}
	return os.Geteuid(), os.Getegid()
}

// sandboxed prepares a node's folder, points the bootstrap at the paths inside, and returns the
// command that starts the agent there.
func (p *Provider) sandboxed(ctx context.Context, request node.Request, bootstrap *node.Bootstrap) ([]string, error) {
	work := p.dir(request.ID, workDir)
	writables := [][2]string{{work, insideWorkDir}, {work + "/shm", "/dev/shm"}, {bootstrap.SharedDir, insideSharedDir}}
	bootstrap.WorkDir, bootstrap.SharedDir = insideWorkDir, insideSharedDir
	if request.Storage {
		writables, bootstrap.StorageDir = append(writables, [2]string{p.options.StorageDir, insideStorageDir}), insideStorageDir
	}
	bootstrap.Server, bootstrap.Isolated = filepath.Join(insideSocketDir, socketName), true
	uid, gid := Account()
	if uid != os.Geteuid() {
		bootstrap.Account = uid
	}
	hostname := "node-" + request.ID
	args := append(isolation(), "--hostname", hostname)

	// All that a node can write is on disk, so that none of it takes unmeasured memory.
	for _, writable := range writables {
		if err := errors.Join(os.MkdirAll(writable[0], 0o700), os.Chown(writable[0], uid, gid)); err != nil {
			return nil, err
		}
		args = append(args, "--bind", writable[0], writable[1])
	}

	gpus, err := p.claimGPUs(ctx, request)
	if err != nil {
		return nil, err
	}
	args = append(args, exposeGPUs(gpus)...)

	// Init scripts that were written for Databricks find Python and the JARs where they expect them.
	args = append(args, "--dir", "/databricks")
	for name, target := range map[string]string{"python": "python", "python3": "python", "jars": "jars"} {
		args = append(args, "--symlink", filepath.Join(insideWorkDir, target), "/databricks/"+name)
	}

	for _, hidden := range p.options.Hidden {
		args = append(args, hide(hidden, visibleSystemPaths())...)
	}
	var mounts []HostPath
	if request.Storage {
		args, mounts = append(args, "--symlink", insideStorageDir+"/Volumes", "/Volumes"), slices.Clone(p.options.HostPaths)
	}
	for _, path := range request.Mounts { // last, so that the runtime is read only wherever it lies
		mounts = append(mounts, HostPath{Path: path})
	}
	for _, mount := range mounts {
		args = append(args, expose(map[bool]string{false: "--ro-bind", true: "--bind"}[mount.Writable], mount.Path, mount.Path)...)
		for _, hidden := range p.options.Hidden {
			args = append(args, hide(hidden, []string{mount.Path})...)
		}
	}
	args = append(args, expose("--ro-bind", p.options.Executable, insideExecutable)...)
	args = append(args, expose("--ro-bind", p.socketDir(), insideSocketDir)...)

	// The account is named for the node, since a JVM keeps its counters under that name in /tmp, which nodes share.
	hostsOfHost, _ := os.ReadFile("/etc/hosts")
	for name, text := range map[string]string{
		"passwd": fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", hostname, uid, gid, insideWorkDir),
		"group":  fmt.Sprintf("spark:x:%d:\n", gid),
		"hosts":  fmt.Sprintf("%s %s\n%s", bootstrap.Address, hostname, hostsOfHost),
	} {
		path := p.dir(request.ID, name)
		if err := errors.Join(os.WriteFile(path, []byte(text), 0o600), os.Chmod(path, 0o644)); err != nil { //nolint:gosec // for the node's account
			return nil, err
		}
		args = append(args, "--ro-bind", path, "/etc/"+name)
	}
	// The first process is a shell that ends with the agent, and takes all others along. Bubblewrap's own would wait for them.
	return append(args, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/", "--as-pid-1", "/bin/sh", "-c", insideExecutable+" agent; exit"), nil
}

// hide covers a path that lies inside one of the visible folders.
func hide(path string, visible []string) []string {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || !slices.ContainsFunc(visible, func(dir string) bool { return strings.HasPrefix(path, dir+"/") }) {
		return nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return []string{"--tmpfs", path}
	}
	return []string{"--ro-bind", os.DevNull, path}
}

// CheckSandbox fails now, and says why, where every launch would fail later.
func CheckSandbox(ctx context.Context, wanted bool) error {
	if !wanted {
		if os.Geteuid() == 0 {
			return errors.New("without the sandbox, clusters would run as root; start Stoker as another user")
		}
		return nil
	}
	if _, err := exec.LookPath("bwrap"); err != nil {
		return errors.New("nodes run in bubblewrap, which is not installed; install the package bubblewrap (such as: sudo apt-get install bubblewrap)")
	}
	args := isolation()
	output, err := exec.CommandContext(ctx, args[0], append(args[1:], "/bin/sh", "-c", ":")...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("bubblewrap cannot make a sandbox here: %s\n"+
			"Allow it user namespaces (see docs/security.md), or set \"sandbox: false\" to serve one user without it", strings.TrimSpace(string(output)))
	}
	return nil
}

// makeReadableDir makes a folder that a node's account can enter, whatever the umask.
func makeReadableDir(path string) error {
	return errors.Join(os.MkdirAll(path, 0o700), os.Chmod(path, 0o755)) //nolint:gosec // the folder above keeps others out
}
