"""Does a little of everything that first queries do, so that the JVMs load the classes worth archiving."""

import os

from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from pyspark.sql.window import Window


def rehearse(spark: SparkSession) -> None:
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    rows = spark.range(0, 1000, 1, 2).select(
        "id",
        (F.col("id") % 7).alias("bucket"),
        F.concat(F.lit("row "), F.col("id").cast("string")).alias("label"),
        F.current_date().alias("day"),
    )
    rows.write.parquet("rows")
    spark.read.parquet("rows").createOrReplaceTempView("rows")
    spark.sql(
        """
        select a.bucket, count(*) n, sum(b.id) total, avg(b.id) mean, max(a.label) last_label
        from rows a join rows b on a.id = b.id
        where a.id > 3 group by 1 order by 2 desc, 1
        """
    ).collect()
    ranked = rows.withColumn("rank", F.row_number().over(Window.partitionBy("bucket").orderBy("id")))
    ranked.orderBy("rank").limit(5).show()

    rows.write.saveAsTable("saved")
    spark.table("saved").groupBy("bucket").count().collect()

    people = spark.createDataFrame([(1, "a"), (2, "b")], "id int, name string").cache()
    people.withColumn("loud", F.udf(str.upper)("name")).toPandas()


if __name__ == "__main__":
    rehearse(SparkSession.builder.remote(os.environ["SPARK_REMOTE"]).getOrCreate())
