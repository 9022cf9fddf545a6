package spark

import (
	"context"
	"errors"
	"fmt"
	"time"

	"stoker/internal/compute"
)

// warmUpQueries go through the parts of Spark that most first queries need: joins, windows, sorts, both
// kinds of aggregation, and the common types. Each takes a number, so that no round reuses another's code.
var warmUpQueries = []string{
	"select a.id %% %d g, max(b.id) m, avg(a.id * 1.5) v from range(0, 20000, 1, 6) a join range(0, 9000, 1, 3) b on a.id = b.id + 1 group by g order by m desc",
	"select concat('k', id %% %d) k, count(distinct id %% 11) d, min(cast(id as string)) s from range(0, 30000, 1, 8) where id > 5 group by all having d > 0 order by k, s",
	"select * from (select id, rank() over (partition by id %% %d order by id desc) r, date_add(date '2020-01-01', cast(id as int)) d from range(0, 5000, 1, 4)) where r < 3 limit 20",
	"with t as (select explode(sequence(1, 400)) x) select case when x > %d then 'a' else 'b' end c, sum(x / 2) s, collect_set(x %% 3) l from t group by c",
}

const (
	warmUpRounds = 9
	warmUpLimit  = 10 * time.Minute
)

// RunWarmUp has the JVMs of a standby compile what a user's first query will run. Each round has a
// session of its own, since that query will too.
func (n Node) RunWarmUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, warmUpLimit)
	defer cancel()
	for round := range warmUpRounds {
		session := n.NewSession()
		err := session.Seed(ctx, compute.Settings{"spark.sql.session.timeZone": "UTC"})
		for _, query := range warmUpQueries {
			sql := fmt.Sprintf(query, 13+round)
			err = errors.Join(err, session.Submit(ctx, sql), session.Query(ctx, sql))
		}
		if err := errors.Join(err, session.Release(ctx)); err != nil {
			return err
		}
	}
	_, err := n.AppID(ctx) // the first call to the REST API takes a second
	return err
}
