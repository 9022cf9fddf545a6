package compute

// Capacity is what a provider has for all nodes together.
type Capacity struct {
	MemoryMB, GPUs int
	// SharedCores are those that nodes compete for. It is 0 where each node has its own.
	SharedCores int
	HasSpot     bool
}

// Less returns what is left of it.
func (c Capacity) Less(used Amounts) Capacity {
	c.MemoryMB, c.GPUs = max(0, c.MemoryMB-used[Memory]), max(0, c.GPUs-used[GPUs])
	return c
}

// Unlimited is the capacity of a provider that gets more machines as it needs them.
const Unlimited = 1 << 30

// Footprint is what a cluster takes and costs.
type Footprint struct {
	Nodes, Cores, MemoryMB, GPUs int
	DBUPerHour, PricePerHour     float64
}

// Plus returns what it and another take together.
func (f Footprint) Plus(other Footprint) Footprint {
	return Footprint{f.Nodes + other.Nodes, f.Cores + other.Cores, f.MemoryMB + other.MemoryMB, f.GPUs + other.GPUs, f.DBUPerHour + other.DBUPerHour, f.PricePerHour + other.PricePerHour}
}

// These multiply the DBUs of a cluster that runs Comet, of a job cluster and of a warehouse.
const (
	CometRate = 2
	JobRate   = 0.5
	SQLRate   = 0.75
)

// Rate returns what its node types' DBUs are multiplied by.
func (b Blueprint) Rate() float64 {
	rate := 1.0
	if b.Comet {
		rate *= CometRate
	}
	if b.Job {
		rate *= JobRate
	}
	if b.SQL {
		rate *= SQLRate
	}
	return rate
}

// Footprint adds up so many drivers and workers. Only a shared cluster has more than one driver.
func (b Blueprint) Footprint(drivers, workers int) Footprint {
	return Footprint{
		GPUs:         drivers*b.Driver.GPUs + workers*b.Worker.GPUs,
		Nodes:        drivers + workers,
		Cores:        drivers*b.Driver.Cores + workers*b.Worker.Cores,
		MemoryMB:     drivers*b.Driver.MemoryMB + workers*b.Worker.MemoryMB,
		DBUPerHour:   b.Rate() * (float64(drivers)*b.Driver.DBUPerHour + float64(workers)*b.Worker.DBUPerHour),
		PricePerHour: float64(drivers)*b.Driver.PricePerHour + float64(workers)*b.Worker.PricePerHour,
	}
}

// Footprint resolves a spec and adds it up, as it starts.
func (c Catalog) Footprint(spec Spec) Footprint {
	return c.Blueprint(spec).Footprint(1, spec.Workers())
}
