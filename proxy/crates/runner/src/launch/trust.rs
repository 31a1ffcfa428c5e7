//! The files through which clients inside come to trust this run's certificate authority.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Context;
use aws_lc_rs::digest::{self, SHA1_FOR_LEGACY_USE_ONLY};
use base64::prelude::{BASE64_STANDARD, Engine};
use lazaret_sandbox::{Generated, View};

/// The bundle that the CA variables name.
pub(super) const BUNDLE: &str = "/run/lazaret/ca.pem";
/// For clients that read no variable.
const SYSTEM_BUNDLES: [&str; 6] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/ssl/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
];
const JAVA_STORES: [&str; 3] = [
    "/run/lazaret/cacerts",
    "/etc/ssl/certs/java/cacerts",
    "/etc/pki/ca-trust/extracted/java/cacerts",
];
const NSS_FOLDER: &str = ".pki/nssdb";
/// Every JDK's own store has this password, which guards nothing.
const JAVA_PASSWORD: &str = "changeit";

/// Adds the bundle and a Java trust store, over the system's and over those of the caller's JDKs,
/// and a database for Chromium. The bundle starts with the authority's own root.
pub(super) fn add(view: &mut View, bundle: &str, search_path: &[PathBuf]) -> anyhow::Result<()> {
    let certificates = certificates(bundle)?;
    let stores = JAVA_STORES.map(PathBuf::from).into_iter().chain(jdk_stores(search_path));
    let bundles = SYSTEM_BUNDLES.into_iter().chain([BUNDLE]).map(PathBuf::from);
    view.add(Generated { paths: bundles.collect(), content: bundle.into() });
    view.add(Generated { paths: stores.collect(), content: java_store(&certificates) });

    // In memory, since sandboxes that share a `HOME` have different roots.
    let folder = view.home().join(NSS_FOLDER);
    let root = certificates.first().context("the bundle of roots is empty")?;
    view.add_folder(&folder);
    view.add_unless_present(&folder.join("cert9.db"), lazaret_ca::nss_database(root)?);
    Ok(())
}

/// The bundle holds only certificates. They are public, so rustls's constant-time decoder would only
/// add a millisecond to every start.
fn certificates(bundle: &str) -> anyhow::Result<Vec<Vec<u8>>> {
    let (mut certificates, mut body) = (Vec::new(), String::new());
    for line in bundle.lines().map(str::trim) {
        if line.starts_with("-----END") {
            certificates.push(BASE64_STANDARD.decode(&body).context("a root is not valid PEM")?);
        }
        if line.starts_with("-----") { body.clear() } else { body.push_str(line) }
    }
    Ok(certificates)
}

/// Java reads no CA variable, and announces `JAVA_TOOL_OPTIONS` on every start.
fn jdk_stores(search_path: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let launchers = search_path.iter().filter_map(|folder| folder.join("java").canonicalize().ok());
    let on_path = launchers.filter_map(|java| Some(java.parent()?.parent()?.to_owned()));
    let named = std::env::var_os("JAVA_HOME").map(PathBuf::from);
    let in_use: Vec<_> = on_path.chain(named).collect();
    // Build tools pick among the JDKs that are installed side by side.
    let folders = in_use.iter().filter_map(|jdk| jdk.parent()).chain(["/usr/lib/jvm".as_ref()]);
    let beside = folders.filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    let jdks: BTreeSet<_> = beside.map(|entry| entry.path()).collect();
    let stores = ["lib/security/cacerts", "jre/lib/security/cacerts"];
    jdks.into_iter().flat_map(move |jdk| stores.map(|store| jdk.join(store))).filter(|s| s.exists())
}

/// A key store in the JKS format, which every Java reads without being given the password.
fn java_store(certificates: &[impl AsRef<[u8]>]) -> Vec<u8> {
    const MAGIC: u32 = 0xfeed_feed;
    const VERSION: u32 = 2;
    const TRUSTED_CERTIFICATE: u32 = 2;
    const ENTRY_OVERHEAD: usize = 40;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();

    let size: usize = certificates.iter().map(|it| it.as_ref().len() + ENTRY_OVERHEAD).sum();
    let mut store = Vec::with_capacity(size + ENTRY_OVERHEAD);
    store.extend([MAGIC, VERSION, certificates.len() as u32].map(u32::to_be_bytes).concat());
    for (index, certificate) in certificates.iter().map(AsRef::as_ref).enumerate() {
        let added_at = 0_u64;
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        store.extend(text(&format!("root-{index}")));
        store.extend(added_at.to_be_bytes());
        store.extend(text("X.509"));
        store.extend((certificate.len() as u32).to_be_bytes());
        store.extend_from_slice(certificate);
    }
    let password: Vec<_> = JAVA_PASSWORD.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let mut checksum = digest::Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    [&password, &b"Mighty Aphrodite"[..], &store].iter().for_each(|part| checksum.update(part));
    store.extend(checksum.finish().as_ref());
    store
}

#[cfg(test)]
mod tests {
    #[test]
    fn bundle_is_read_as_rustls_reads_it() {
        let authority = lazaret_ca::Authority::ephemeral().unwrap();
        let bundle = lazaret_ca::with_system_roots(authority.anchor());
        let expected = lazaret_ca::certificates(&bundle).unwrap();
        let expected: Vec<_> = expected.iter().map(|der| der.to_vec()).collect();
        for text in [bundle.replace('\n', "\r\n"), bundle] {
            assert_eq!(super::certificates(&text).unwrap(), expected);
        }
    }
}
