//! The manual's references lead somewhere, and its examples work.

mod examples;
mod picture;

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let files = root().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = files.filter(|page| page.extension().is_some_and(|end| end == "md"));
    pages.chain([root().join("README.md")])
}

fn has_heading(page: &str, anchor: &str) -> bool {
    page.lines().filter(|line| line.starts_with('#')).any(|heading| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "") == anchor
    })
}

#[test]
fn threat_model_names_tests_that_exist() {
    let page = read_to_string(root().join("docs/threat-model.md")).unwrap();
    let named: Vec<_> = page.split('`').filter_map(|code| code.rsplit_once("::")).collect();
    let missing = named.iter().filter(|(module, test)| {
        let stem = format!("integration-tests/tests/it/{}", module.replace("::", "/"));
        let read = |ending| read_to_string(root().join(format!("{stem}{ending}")));
        let code = read(".rs").or_else(|_| read("/mod.rs"));
        !code.is_ok_and(|code| code.contains(&format!("fn {test}(")))
    });
    assert_eq!(missing.collect::<Vec<_>>(), Vec::<&(&str, &str)>::new());
    assert!(!named.is_empty());
}

#[test]
fn links_lead_to_files_and_headings() {
    let mut broken = Vec::new();
    for page in pages() {
        let text = read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_found = match anchor {
                "" => target.exists(),
                _ => read_to_string(target).is_ok_and(|text| has_heading(&text, anchor)),
            };
            broken.extend((!is_found).then(|| format!("{}: {link}", page.display())));
        }
    }
    assert_eq!(broken, Vec::<String>::new());
}
