//! Consistency of the man pages, docs and shell completions with the program.

use crate::support::*;

/// `UPDATE_MAN=1 cargo test --release man_pages` rewrites the pages.
#[test]
#[cfg(feature = "train")]
fn man_pages_match_the_options() {
    use clap::CommandFactory;

    let mut root_command = svpipe::cli::Cli::command().disable_help_subcommand(true);
    root_command.build();
    for command in root_command.get_subcommands().chain([&root_command]) {
        let (man, mut page) = (clap_mangen::Man::new(command.clone()), Vec::new());
        man.render(&mut page).unwrap();
        if command.get_name() == "svpipe" {
            page.extend(std::fs::read(get_project_path("man/svpipe.tail.roff")).unwrap());
        }
        let path = get_project_path("man").join(man.get_filename());
        if std::env::var_os("UPDATE_MAN").is_some() {
            std::fs::write(&path, &page).unwrap();
        }
        assert!(std::fs::read(&path).unwrap() == page, "{} is out of date; rerun with UPDATE_MAN=1", path.display());
    }
}

#[test]
fn every_output_field_is_documented() {
    let output =
        ["--bam a=reads.bam --bam b=reads.bam --genotype --normal a", "--bam reads.bam --one-sample --min-callers 2"];
    let output =
        output.map(|options| TestDirectory::new().run_svpipe(options, build_vcf("a b", &[])).unwrap_stdout()).concat();
    let ids: Vec<_> = output.lines().filter_map(|line| line.split_once("=<ID=")?.1.split(',').next()).collect();
    assert_eq!(ids.len(), 30 + 13);
    for page in ["man/svpipe.1", "docs/output.md"] {
        let text = std::fs::read_to_string(get_project_path(page)).unwrap();
        ids.iter().for_each(|id| assert!(text.contains(id), "{page} lacks {id}"));
    }
}

#[test]
fn completions_include_every_option() {
    use clap::CommandFactory;

    let root_command = svpipe::cli::Cli::command();
    for shell in ["bash", "zsh", "fish"] {
        let script = TestDirectory::new().run_svpipe(&format!("completions {shell}"), "").unwrap_stdout();
        let options = root_command.get_subcommands().chain([&root_command]).flat_map(|command| command.get_arguments());
        options
            .filter_map(|option| option.get_long())
            .for_each(|name| assert!(script.contains(name), "{shell} lacks {name}"));
    }
    let completion_command = "source <(svpipe completions bash); COMP_WORDS=(svpipe eval --min-f); COMP_CWORD=2; \
                _svpipe svpipe --min-f eval; echo $COMPREPLY";
    assert_eq!(TestDirectory::new().run_shell(completion_command).unwrap_stdout(), "--min-f1\n");
}
