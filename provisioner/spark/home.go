package spark

import (
	"archive/zip"
	"errors"
	"os"
	"path/filepath"
	"regexp"
)

// The jars are in two folders. The master and the workers need only the core ones, and open them sooner.
const (
	coreJarsDir  = "core-jars"
	otherJarsDir = "jars"
)

var (
	coreJar = regexp.MustCompile(`^(scala-(library|reflect|xml)|spark-(core|common|network|unsafe|launcher|kvstore|tags)|` +
		`log4j-|slf4j|jul-to|jcl-over|hadoop-client|netty-(buffer|common|handler-4|resolver-4|codec-(base|4|compression)|transport)|` +
		`jackson-|json4s|metrics-|guava|failureaccess|commons-(lang3|io|crypto|text|codec|collections4|compress)|jakarta\.|` +
		`javax\.servlet|jjwt|ivy|stax-api|tink|gson|paranamer|jersey|hk2|RoaringBitmap|kryo|chill|minlog|objenesis)`)
	// unusedJar matches the other cluster managers, and native code for Windows.
	unusedJar = regexp.MustCompile(`^(kubernetes-|vertx-|zjsonpatch|spark-kubernetes|spark-yarn)|windows`)
	// signedJar matches the code generator, whose classes the JVM will not archive while it is signed.
	signedJar = regexp.MustCompile(`^(janino|commons-compiler)-`)
	signature = regexp.MustCompile(`^META-INF/[^/]+\.(SF|RSA|DSA|EC)$`)
)

// BuildHome lays out, in an empty folder, the Spark home that nodes launch from. It has no copy of
// pyspark, so Python workers import the installed one, which is already compiled.
func BuildHome(home, distribution string) error {
	jars, err := os.ReadDir(filepath.Join(distribution, "jars"))
	err = errors.Join(err,
		os.Mkdir(filepath.Join(home, coreJarsDir), 0o750), os.Mkdir(filepath.Join(home, otherJarsDir), 0o750),
		os.WriteFile(filepath.Join(home, "RELEASE"), nil, 0o600))
	for _, jar := range jars {
		source, target := filepath.Join(distribution, "jars", jar.Name()), filepath.Join(home, otherJarsDir, jar.Name())
		if coreJar.MatchString(jar.Name()) {
			target = filepath.Join(home, coreJarsDir, jar.Name())
		}
		switch {
		case jar.IsDir() || unusedJar.MatchString(jar.Name()):
		case signedJar.MatchString(jar.Name()):
			err = errors.Join(err, copyUnsigned(source, target))
		default:
			err = errors.Join(err, os.Link(source, target))
		}
	}
	return err
}

// AddedJar returns where in a home a jar goes that is not Spark's own.
func AddedJar(home, name string) string { return filepath.Join(home, otherJarsDir, name+".jar") }

func copyUnsigned(source, target string) error {
	jar, err := zip.OpenReader(source)
	if err != nil {
		return err
	}
	defer jar.Close()
	file, err := os.Create(target)
	if err != nil {
		return err
	}
	unsigned := zip.NewWriter(file)
	for _, entry := range jar.File {
		if !signature.MatchString(entry.Name) {
			err = errors.Join(err, unsigned.Copy(entry))
		}
	}
	return errors.Join(err, unsigned.Close(), file.Close())
}
