"""Spark MLlib's FP-Growth on order lines in Parquet, as the peer of mining on Dask."""

from contextlib import contextmanager
from tempfile import TemporaryDirectory

from pyspark.ml.fpm import FPGrowth
from pyspark.sql import SparkSession, functions


@contextmanager
def spark_miner(cores):
    """A function from a folder and a minimum support to rows of (items, count)."""
    with TemporaryDirectory() as scratch:
        spark = (
            SparkSession.builder.master(f"local[{cores}]")
            .config("spark.driver.memory", "6g")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.local.dir", scratch)
            .config("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
            .config("spark.sql.shuffle.partitions", 4 * cores)
            .config("spark.ui.enabled", "false")
            .config("spark.ui.showConsoleProgress", "false")
            .config("spark.log.level", "ERROR")
            .getOrCreate()
        )

        def mine(folder, support):
            lines = spark.read.parquet(str(folder))
            baskets = lines.groupBy("order_id").agg(functions.collect_set("item").alias("items"))
            model = FPGrowth(minSupport=support, numPartitions=8 * cores).fit(baskets.cache())
            rows = model.freqItemsets.collect()
            baskets.unpersist()
            return rows

        try:
            yield mine
        finally:
            spark.stop()
