package compute

// Installation says where an installed runtime's parts are. Nodes see them at the same paths.
type Installation struct {
	SparkHome     string   `json:"spark_home"`
	SparkVersion  string   `json:"spark_version"`
	JavaHome      string   `json:"java_home"`
	Python        string   `json:"python"` // in the environment that has Spark's own packages
	PythonVersion string   `json:"python_version"`
	Packages      []string `json:"packages"`        // folders for Python's path, the first one winning
	Comet         string   `json:"comet,omitempty"` // the folder of its jar and its native library
	Paths         []string `json:"paths,omitempty"` // an admin's folders, each with a bin and a lib
	Mounts        []string `json:"mounts"`          // every folder that the above need
	Repositories
	SparkConf Settings `json:"spark_conf,omitempty"` // the admin's defaults
}

// Repositories are where libraries come from, unless they name another.
type Repositories struct {
	PyPI  string `json:"pypi_index"       yaml:"pypi_index"`
	Maven string `json:"maven_repository" yaml:"maven_repository"`
}

// RuntimeStatus is a runtime's installation, the error that ended it, or its progress.
type RuntimeStatus struct {
	Installation *Installation
	Err          error
	Progress     string
}

// Package is one of a runtime's Python packages.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}
