package compute

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/kballard/go-shellquote"

	"stoker/internal/fault"
)

// reservedSettings are the Spark settings that a spec may not set, each with the reason.
var reservedSettings = []struct {
	names  *regexp.Regexp
	reason string
}{
	{
		regexp.MustCompile(`^spark\.(authenticate|network\.(crypto|sasl)|ssl|acls|(admin|modify|ui\.view)\.acls|ui\.(filters|acls|allowFramingFrom|xContentTypeOptions)|` +
			`org\.apache\.spark\.ui|connect\.(authenticate|grpc\.interceptor)|master\.(rest|ui)|redaction)(\.|$)`),
		"Stoker secures Spark's ports with this setting",
	},
	{
		regexp.MustCompile(`^spark\.(master|remote|api\.mode|submit\.deployMode|driver\.(host|bindAddress)|connect\.grpc\.binding\..*|` +
			`(driver\.|ui\.|(driver\.)?blockManager\.)port|(deploy|worker|standalone)\..*|shuffle\.service\..*|local\.dir)$`),
		"Stoker connects the nodes with this setting",
	},
	{
		regexp.MustCompile(`^spark\.(eventLog\.(enabled|dir|compress|compression\.codec|rolling\..*)|history\..*|` +
			`ui\.(enabled|proxyBase|proxyRedirectUri|reverseProxy.*|custom\.executor\.log\.url)|executor\.logs\.rolling\..*)$`),
		"Stoker keeps the Spark UI and the logs with this setting",
	},
	{
		regexp.MustCompile(`^spark\.(cores\.max|executor\.instances|decommission\.enabled)$`),
		"the number of workers decides this; change num_workers",
	},
	{
		regexp.MustCompile(`^spark\.(driver|executor|task)\.resource(\.|sFile$)`),
		"the node type decides which resources there are",
	},
}

// unsafeJavaOption matches options that resize the heap, open a port or override a Spark setting.
var unsafeJavaOption = regexp.MustCompile(`\B@\S+|-Xm[sx]\S*|-XX:(MaxHeapSize|MaxRAM|Flags|VMOptionsFile)\S*|-Dspark\.\S*|` +
	`-(agentlib:|agentpath:\S*|Xrun)jdwp\S*|-Dcom\.sun\.management\.\S*`)

// checkedSetting matches the settings whose value decides whether a spec is safe.
var checkedSetting = regexp.MustCompile(`^spark\.memory\.offHeap\.`)

// smallestHeapMB is the least that Spark's memory manager accepts, with the JVM's own share added.
const smallestHeapMB = 512

// ValidateDefaults checks the Spark settings that an admin gives every cluster.
func (c Catalog) ValidateDefaults(settings Settings) fault.Problems {
	v := validation{catalog: c, spec: Spec{NumWorkers: 1, SparkConf: settings}}
	v.each("spark_conf", settings, MaxSettings, func(field, name, value string) {
		if v.sparkSetting(field, name, value); HoldsSecret(value) || sizingSetting.MatchString(name) || !strings.HasPrefix(name, "spark.") {
			v.Add(field, "here a setting starts with “spark.”, names no secret, and does not shape a driver or an executor")
		}
	})
	return v.Problems
}

var sizingSetting = regexp.MustCompile(`^spark\.(driver|executor|executorEnv|task|memory|pyspark)\.`)

func (v *validation) sparkConf() {
	v.each("spark_conf", v.spec.SparkConf, MaxSettings, v.sparkSetting)

	blueprint := v.catalog.Blueprint(v.spec)
	for _, name := range []string{"spark.driver.memory", "spark.executor.memory", "spark.memory.offHeap.size"} {
		if value, set := blueprint.SparkConf[name]; set {
			if _, ok := parseMB(value); !ok {
				v.Add("spark_conf."+name, "must be a size such as 1g or 1536m, not %.40q", value)
			}
		}
	}
	if enabled, set := blueprint.SparkConf["spark.memory.offHeap.enabled"]; blueprint.Comet && (set && !isTrue(enabled) || blueprint.OffHeapMB() == 0) {
		v.Add("spark_conf.spark.memory.offHeap.enabled", "Comet needs off-heap memory; leave its settings out, or turn Comet off")
	}
	if blueprint.Driver.ID != "" && blueprint.Worker.ID != "" {
		v.coresFit(blueprint)
		v.heapsFit(blueprint)
	}
}

func (v *validation) sparkSetting(field, name, value string) {
	v.settingValue(field, value)
	if strings.ContainsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) || r == '=' }) {
		v.Add(field, "a setting's name holds no spaces and no =")
	}
	if name == "spark.master" && v.spec.Workers() == 0 && strings.HasPrefix(value, "local") {
		return // how older specs ask for a single node
	}
	for _, reserved := range reservedSettings {
		if reserved.names.MatchString(name) && name != executorGPUs && name != taskGPUs {
			v.Add(field, "cannot be set: %s", reserved.reason)
		}
	}
	if _, twice := v.spec.SparkConf["spark.hadoop."+name]; twice && IsHadoopSetting(name) {
		v.Add(field, "is also set as spark.hadoop.%s; keep one", name)
	}
	if secretRef.MatchString(value) && checkedSetting.MatchString(name) {
		v.Add(field, "cannot come from a secret, since Stoker must check its value")
	}
	if name == "spark.dynamicAllocation.enabled" && isTrue(value) {
		v.Add(field, "cannot be set: each worker keeps its executor; change num_workers")
	}
	if strings.HasSuffix(name, "JavaOptions") {
		v.javaOptions(field, value)
	}
	if variable, ok := strings.CutPrefix(name, "spark.executorEnv."); ok {
		v.variable(field, variable, value)
	}
}

func (v *validation) javaOptions(field, value string) {
	options, err := shellquote.Split(value)
	if err != nil {
		v.Add(field, "has a quote or a backslash that is never closed")
	}
	if secretRef.MatchString(value) {
		v.Add(field, "cannot hold a secret, which would show in the list of processes; use a variable or a Spark setting")
	}
	if strings.Contains(value, "-Dlog4j.configuration") || strings.Contains(value, "-Dlog4j2.configuration") {
		v.Add(field, "cannot replace the log configuration, by which Stoker follows Spark; set spark.log.level instead")
	}
	if option := unsafeJavaOption.FindString(strings.Join(options, " ")); option != "" {
		v.Add(field, "cannot hold %.80s, which would resize the heap, open a port or override a Spark setting", option)
	}
}

func (v *validation) coresFit(b Blueprint) {
	available := b.Worker.Cores
	for _, name := range []string{"spark.executor.cores", "spark.task.cpus"} {
		if _, set := b.SparkConf[name]; !set {
			continue
		}
		if cores, ok := b.SparkConf.positive(name); ok && cores <= available {
			available = cores
		} else {
			v.Add("spark_conf."+name, "must be from 1 to %d on %s", available, b.Worker.ID)
		}
	}
}

func (v *validation) heapsFit(b Blueprint) {
	if mb, ok := parseMB(b.SparkConf["spark.executor.pyspark.memory"]); ok && mb > b.Worker.MemoryMB {
		v.Add("spark_conf.spark.executor.pyspark.memory", "is more than the whole of %s (%s)", b.Worker.ID, b.Worker.Size())
	}
	if b.SingleNode {
		v.heapFits(b, "spark.driver.memory", b.Driver, b.DriverHeapMB(), b.OffHeapMB(), 1)
		return
	}
	v.heapFits(b, "spark.driver.memory", b.Driver, b.DriverHeapMB(), 0, 1)
	v.heapFits(b, "spark.executor.memory", b.Worker, b.ExecutorHeapMB(), b.OffHeapMB(), b.ExecutorsPerWorker())
}

func (v *validation) heapFits(b Blueprint, setting string, node NodeType, heap, offHeap, jvms int) {
	room := largestHeapMB(node) / jvms
	if heap >= smallestHeapMB && heap+offHeap <= room {
		return
	}
	_, heapWasSet := b.SparkConf[setting]
	switch {
	case heapWasSet && room-offHeap >= smallestHeapMB:
		v.Add("spark_conf."+setting, "must be from %dm to %dm to fit on %s (%s)", smallestHeapMB, room-offHeap, node.ID, node.Size())
	case b.Comet && b.SparkConf["spark.memory.offHeap.size"] == "":
		v.Add("runtime_engine", "Comet needs more memory for each executor than %s (%s) leaves", node.ID, node.Size())
	case offHeap > 0:
		v.Add("spark_conf.spark.memory.offHeap.size", "leaves too little for the heap on %s (%s)", node.ID, node.Size())
	default:
		v.Add("spark_conf.spark.executor.cores", "makes %d executors, too many for the memory of %s (%s)", jvms, node.ID, node.Size())
	}
}
