package e2e

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

// writesSales makes 20 million sales of a million customers.
const writesSales = `
spark.sql("""select id, pmod(xxhash64(id, 1), 1000000) customer, pmod(xxhash64(id, 2), 20000) product, cast(pmod(xxhash64(id, 3), 50) + 1 as int) quantity,
    cast(pmod(xxhash64(id, 4), 100000) / 100 as decimal(12, 2)) price, date_add(date '2020-01-01', cast(pmod(xxhash64(id, 5), 2000) as int)) day,
    concat('note ', hex(pmod(xxhash64(id, 6), 100000000))) note from range(0, 20000000, 1, 8)""").write.parquet("sales")
spark.sql("select id, concat('region ', pmod(xxhash64(id), 25)) region, hex(xxhash64(id, 7)) name from range(0, 1000000, 1, 2)").write.parquet("customers")
for table in ("sales", "customers"):
    spark.read.parquet(table).createTempView(table)`

var cometQueries = []struct{ name, sql, operator string }{
	{"scan", `select count(*), sum(quantity), max(note) from sales where day >= date '2021-01-01' and note like '%AB%' and price > 10`, "CometNativeScan"},
	{"join", `select region, count(*), cast(sum(price * quantity) as string), max(name) from sales join customers on customer = customers.id
		where quantity > 10 group by 1 order by 1`, `Comet\w*Join`},
	{"aggregation", `select customer, count(*) n, sum(quantity) q, cast(sum(price) as string), cast(max(day) as string) from sales
		group by 1 order by q desc, n, 1 limit 10`, "CometHashAggregate"},
}

// BenchmarkComet runs queries over Parquet on two clusters that differ only in their engine, in turn.
func BenchmarkComet(b *testing.B) {
	s := startServer(b, "")
	standard, comet := s.create(object{"num_workers": 2}).attach(), s.create(object{"num_workers": 2, "runtime_engine": "PHOTON"}).attach()
	standard.run("%s", writesSales)
	comet.run("%s", writesSales)
	without, with, product := timings{}, timings{}, 1.0
	for _, query := range cometQueries {
		require.Regexp(b, query.operator, comet.sql("explain "+query.sql))
		require.NotContains(b, standard.sql("explain "+query.sql), "Comet")
		for range rounds {
			var rows string
			without.time(query.name, func() { rows = standard.sql(query.sql) })
			with.time(query.name, func() { require.Equal(b, rows, comet.sql(query.sql)) })
		}
		compare(b, without, with, query.name, 0.95)
		product *= without.median(query.name) / with.median(query.name)
	}
	fmt.Printf("geometric mean of the ratios: %.2f\n", math.Pow(product, 1/float64(len(cometQueries))))
}
