//! A real one-node Kubernetes cluster, in a box.

use std::path::{Path, PathBuf};
use std::time::Duration;

use lazaret_integration_tests::{Cmd, Running, World, tool, wait_for};
use serde_json::{Value, json};

use super::boxed::boxed;
use super::image;

/// Dropping it ends the cluster, after showing its state if the test has failed.
pub(super) struct Cluster<'w> {
    pub(super) world: &'w World,
    folder: PathBuf,
    node: Option<Running>,
}

impl<'w> Cluster<'w> {
    /// Starts it with the agent's and kubectl's images, and Lazaret's as `write_image` makes it.
    pub(super) fn start(
        world: &'w World,
        write_image: impl FnOnce(&Path) -> Option<()>,
    ) -> Option<Self> {
        tool("kubelet")?;
        let boxed = boxed(world)?;
        let script = super::fixture("node.sh");
        let script = world.write_script("cluster/node.sh", script);
        let folder = script.with_file_name("");
        write_image(&folder.join("lazaret.tar"))?;
        image::agent(world, &folder.join("agent.tar"))?;
        image::kubectl(world, &folder.join("kubectl.tar"))?;

        let name_server = world.dns().address().ip().to_string();
        let node = boxed.arg(script).args([&name_server, image::AGENT]).current_dir(&folder);
        let cluster = Self { world, folder, node: Some(node.spawn()) };
        cluster.node.as_ref()?.wait_for_stdout("the cluster is ready");
        Some(cluster)
    }

    /// One of the cluster's clients: `kubectl`, `helm` or `ctr`.
    pub(super) fn client(&self, name: &str) -> Cmd {
        let client = self.world.command(tool(name).expect("it comes with the kubelet"));
        let client = client.env("KUBECONFIG", self.folder.join("kubeconfig"));
        client.env("CONTAINERD_ADDRESS", self.folder.join("containerd.sock"))
    }

    /// `kubectl` with these words, which hold no space.
    pub(super) fn kubectl(&self, words: &str) -> Cmd {
        self.client("kubectl").args(words.split_whitespace())
    }

    pub(super) fn apply(&self, manifest: impl ToString) {
        self.kubectl("apply --filename -").stdin(manifest.to_string()).ok();
    }

    /// Defines an operator's kind, with a schema that takes anything.
    pub(super) fn define(&self, api_version: &str, kind: &str) {
        let (group, version) = api_version.split_once('/').unwrap();
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        self.apply(json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
            },
        }));
    }

    pub(super) fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get --output json {what}")).ok()).unwrap()
    }

    /// Polls, slowly enough to leave the cluster its processors.
    #[track_caller]
    pub(super) fn wait_for<T>(&self, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
        wait_for(what, || {
            std::thread::sleep(Duration::from_millis(500));
            probe()
        })
    }

    /// Waits for a Job to complete, and returns what its agent printed.
    #[track_caller]
    pub(super) fn output_of(&self, job: &str) -> String {
        self.wait_for(&format!("the Job {job} to complete"), || {
            let status = self.get(&format!("job {job}"))["status"].take();
            assert!(status["failed"].is_null(), "the Job {job} failed");
            status["completionTime"].is_string().then_some(())
        });
        self.kubectl(&format!("logs job/{job} --container agent")).ok()
    }

    fn show_state(&self) {
        let logs = "logs --selector=!none --all-containers --prefix --ignore-errors --tail 40";
        for words in ["get pods --all-namespaces", "get events --all-namespaces", logs] {
            eprintln!("{}", self.kubectl(words).arg("--request-timeout=10s").output().stdout);
        }
        let daemons = self.world.command("sh").args(["-c", "tail -n 12 *.log | cut -c -400"]);
        eprintln!("{}", daemons.current_dir(&self.folder).output().stdout);
    }
}

impl Drop for Cluster<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.show_state();
        }
        // Not killed: the box removes its cgroups on the way out.
        let ended = self.node.take().map(Running::wait);
        assert!(std::thread::panicking() || ended.is_some_and(|it| it.code == 0));
    }
}
