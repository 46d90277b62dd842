import hashlib
import json

import numpy as np
import onnxruntime
import pytest
from conftest import PROJECT


def test_multiqc_shows_each_run_as_a_sample(run_shell, tmp_path):
    run_shell(
        "svpipe --bam reads.bam --stats all_mqc.json calls.vcf; svpipe --bam reads.bam --stats svim_mqc.json svim.vcf.gz"
    )
    run_shell("multiqc --no-version-check --no-ai --strict all_mqc.json svim_mqc.json")
    plot_data = json.loads((tmp_path / "multiqc_data/multiqc_data.json").read_text())["report_plot_data"][
        "svpipe_verdicts"
    ]
    (dataset,) = plot_data["datasets"]
    assert sorted(dataset["samples"]) == ["all", "svim"]
    assert sum(category["data"][dataset["samples"].index("all")] for category in dataset["cats"]) == 124


@pytest.mark.parametrize("options", ["", "--dup-to-ins"])
def test_eval_counts_equal_truvari_counts(run_shell, tmp_path, options):
    run_shell("bcftools sort -Oz -o t.vcf.gz truth.vcf; tabix t.vcf.gz")
    # truvari does not recognise SVIM's SVTYPE for a tandem duplication.
    run_shell(
        "svpipe --bam reads.bam calls.vcf | sed s/SVTYPE=DUP:TANDEM/SVTYPE=DUP/ | bgzip > c.vcf.gz; tabix c.vcf.gz"
    )
    run_shell(
        f"truvari bench -b t.vcf.gz -c c.vcf.gz --includebed regions.bed --passonly --pctseq 0 {options} -o truvari"
    )
    expected = json.loads((tmp_path / "truvari/summary.json").read_text())
    actual = json.loads(run_shell(f"svpipe eval --truth t.vcf.gz --regions regions.bed --json {options} c.vcf.gz"))
    assert [actual[key] for key in ("tp", "fp", "fn")] == [expected[key] for key in ("TP-base", "FP", "FN")]
    assert actual["tp"] > 20


@pytest.mark.parametrize("name", ["default", "cnnlsv", "csv-filter", "nanovar"])
def test_onnx_runtime_runs_each_model(name):
    session = onnxruntime.InferenceSession(PROJECT / f"models/{name}.onnx", providers=["CPUExecutionProvider"])
    shapes = {
        model_input.name: [3 if size == "batch" else size for size in model_input.shape]
        for model_input in session.get_inputs()
    }
    (logits,) = session.run(None, {name: np.zeros(shape, np.float32) for name, shape in shapes.items()})
    assert len(logits) == 3
    assert np.isfinite(logits).all()
    assert "ROC-AUC" in session.get_modelmeta().custom_metadata_map["svpipe.accuracy"]


def test_exported_conda_recipe_names_the_archive_and_its_checksum(run_shell, tmp_path):
    archive = tmp_path / "release.tar.gz"
    command = f'"$PROJECT/packaging/conda/export.sh" {archive.as_uri()} {tmp_path.as_uri()} recipes'
    assert "cannot download the archive" in run_shell(command, status=1)
    assert not (tmp_path / "recipes").exists()

    run_shell(f'tar czf release.tar.gz -C "$PROJECT" LICENSE; {command}')
    recipe = (tmp_path / "recipes/svpipe/meta.yaml").read_text()
    sha256 = hashlib.sha256(archive.read_bytes()).hexdigest()
    assert f"source:\n  url: {archive.as_uri()}\n  sha256: {sha256}\n\n" in recipe
    assert f"about:\n  home: {tmp_path.as_uri()}\n" in recipe
    assert f"  version: {run_shell('svpipe --version').split()[1]}\n" in recipe
