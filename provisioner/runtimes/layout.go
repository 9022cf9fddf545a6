package runtimes

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"stoker/internal/compute"
	"stoker/provisioner/spark"
)

// layout is where one runtime's layers go on this host. A layer that it does not have has no folder.
type layout struct {
	definition
	python       python
	java         java
	repositories compute.Repositories
	sparkConf    compute.Settings

	packagesDir string // a virtual environment
	jvmDir      string // Spark as it is launched, with its class archives
	mlDir       string
	customDir   string
	cometDir    string
}

func (i *Installer) layout(ctx context.Context, edition compute.Edition) (l layout, err error) {
	all := i.definitions()
	index := slices.IndexFunc(all, func(d definition) bool { return d.Key == edition.Runtime })
	if index < 0 {
		return l, fmt.Errorf("there is no runtime %q; see: stoker runtime list", edition.Runtime)
	}
	l.definition, l.repositories, l.sparkConf = all[index], i.Repositories, i.SparkConf
	var pythonErr, javaErr error
	l.python, pythonErr = i.python(ctx)
	l.java, javaErr = findJava(i.JavaHome)

	dir := func(family, layer string, parts ...string) string {
		return filepath.Join(i.CacheDir, "runtimes", family, fmt.Sprintf("%s-%.6x", layer, sha256.Sum256([]byte(strings.Join(parts, "\x00")))))
	}
	series, interpreter := "spark-"+l.series(), l.python.Executable+l.python.Version
	l.packagesDir = dir(series, "packages", l.requirements, interpreter)
	l.jvmDir = dir(series, "jvm", l.packagesDir, l.java.identity, l.icebergSHA256, sqliteSHA256, spark.TuningRevision)
	if l.ML {
		l.mlDir = dir("extras", "ml", mlPackages, interpreter)
	}
	if len(l.custom.Packages) > 0 {
		l.customDir = dir("extras", "custom", strings.Join(l.custom.Packages, "\n"), interpreter)
	}
	if edition.Comet {
		l.cometDir = dir(series, "comet", l.cometSHA256)
	}
	return l, errors.Join(pythonErr, javaErr)
}

type layer struct {
	dir  string
	fill func(ctx context.Context, progress func(string)) error
}

func (l layout) layers() []layer {
	return slices.DeleteFunc([]layer{
		{l.packagesDir, l.installSpark}, {l.jvmDir, l.prepareJVM}, {l.mlDir, l.installML}, {l.customDir, l.installCustom}, {l.cometDir, l.installComet},
	}, func(layer layer) bool { return layer.dir == "" })
}

func (l layout) isInstalled() bool {
	return !slices.ContainsFunc(l.layers(), func(layer layer) bool { return !isComplete(layer.dir) })
}

func (l layout) sitePackages() string {
	return filepath.Join(l.packagesDir, "lib", "python"+l.python.Version, "site-packages")
}

// pyspark returns the folder of Spark as its makers ship it.
func (l layout) pyspark() string { return filepath.Join(l.sitePackages(), "pyspark") }

func (l layout) installation() *compute.Installation {
	installation := &compute.Installation{
		SparkHome: l.jvmDir, SparkVersion: l.spark, JavaHome: l.java.home, Comet: l.cometDir, Paths: l.custom.Paths, Repositories: l.repositories, SparkConf: l.sparkConf,
		Python: filepath.Join(l.packagesDir, "bin", "python"), PythonVersion: l.python.Version,
		Packages: slices.DeleteFunc([]string{l.customDir, l.mlDir, l.sitePackages()}, func(dir string) bool { return dir == "" }),
		Mounts:   slices.Concat([]string{l.python.Prefix, l.java.home}, l.custom.Paths),
	}
	for _, layer := range l.layers() {
		installation.Mounts = append(installation.Mounts, layer.dir)
	}
	return installation
}
