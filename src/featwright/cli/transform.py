"""The `transform` command."""

from typing import Any

from featwright.cli.app import KeepOption, Out, Saved, Spark, TableArgument, command, reading_options
from featwright.cli.related import RelatedOption, input_paths, tables_for
from featwright.errors import DataError, notify


@command(reading_options)
def transform(
    saved: Saved,
    table: TableArgument,
    out: Out = None,
    keep: KeepOption = None,
    related: RelatedOption = None,
    spark: Spark = None,
    **reading: Any,
) -> None:
    """Make the features for new rows. The file may be larger than memory."""
    from featwright.cli.engines import engine_at
    from featwright.fitting.fingerprint import has_fingerprint
    from featwright.serving.run import load_recipe
    from featwright.tables.reading import for_new_rows, same_name

    recipe, keep = load_recipe(saved), keep or []
    with engine_at(spark) as engine:
        engine.check_output(out, table, saved, *input_paths(related))
        tables = tables_for(related, [recipe], engine)
        rows = engine.read(table, reading | for_new_rows(recipe.file_types(), None, keep))
        if recipe.fingerprint_ and has_fingerprint(rows, recipe.plan_, recipe.fingerprint_):
            raise DataError(
                f"{table} has the rows that the recipe was fitted on, so these features would leak their target. "
                "For out-of-fold values, use featwright features with --training-out."
            )
        columns = rows.columns if spark else rows.collect_schema().names()
        if (target := recipe.encoded_target_) and same_name(target, columns):
            notify(
                f"The table has the target {target!r}. If these are the training rows, their features leak it: "
                "to train a model, take them from featwright features --training-out."
            )
        engine.write(recipe.transform(rows, keep=keep, related=tables), out)
