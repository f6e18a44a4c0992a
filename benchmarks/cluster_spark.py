"""Spark MLlib's FP-Growth on order lines in Parquet, as the peer of mining on Dask."""

import os
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from pyspark.ml.fpm import FPGrowth
from pyspark.sql import SparkSession, functions


@contextmanager
def spark_miner(cores):
    """A function from a folder and a minimum support to rows of (items, count)."""
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    with TemporaryDirectory() as scratch:
        spark = (
            SparkSession.builder.master(f"local[{cores}]")
            .config("spark.driver.memory", "6g")
            # With the default collector and a growing heap, FP-Growth is several times slower.
            .config("spark.driver.extraJavaOptions", "-XX:+UseParallelGC -Xms6g")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.local.dir", scratch)
            .config("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
            .config("spark.sql.shuffle.partitions", cores)
            .config("spark.ui.enabled", "false")
            .config("spark.ui.showConsoleProgress", "false")
            .config("spark.log.level", "ERROR")
            .getOrCreate()
        )

        def mine(folder, support):
            lines = spark.read.parquet(str(folder))
            baskets = lines.groupBy("order_id").agg(functions.collect_set("item").alias("items"))
            model = FPGrowth(minSupport=support, numPartitions=4 * cores).fit(baskets.cache())
            rows = model.freqItemsets.collect()
            baskets.unpersist()
            return rows

        try:
            yield mine
        finally:
            spark.stop()
