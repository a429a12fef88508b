"""Which Spark a session runs."""

from __future__ import annotations

from pyspark.sql import DataFrame, SparkSession

from featwright.errors import FeatwrightError


def version_of(session: SparkSession) -> tuple[int, ...]:
    """The major and minor version."""
    return tuple(map(int, session.version.split(".")[:2]))


def is_connect(frame: DataFrame) -> bool:
    """Whether the frame is a Spark Connect client's, with no JVM in this process."""
    return not hasattr(frame, "_jdf")


def check_version(frame: DataFrame) -> None:
    session = frame.sparkSession
    if version_of(session) < ((4, 0) if is_connect(frame) else (3, 5)):
        raise FeatwrightError(f"Featwright needs Spark 3.5 or newer, or 4.0 with Spark Connect, not {session.version}.")
