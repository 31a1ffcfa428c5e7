//! The sidecar, the webhook and the chart on one real cluster, since it starts slowly.

mod admission;
mod gateway;
mod sidecar;
mod webhook;

use std::path::{Path, PathBuf};

use lazaret_integration_tests::{World, isolated};

use super::cluster::Cluster;
use super::{REAL_KEY, image, keyed_api, manifest};

#[test]
fn injected_job_and_chart_work_on_a_real_cluster() {
    isolated(|world| {
        check_on_a_cluster(world, |archive| {
            image::with_libraries(world, archive);
            Some(())
        });
    });
}

#[test]
#[ignore = "needs buildah, and a static binary named by LAZARET_TEST_STATIC_BINARY"]
fn dockerfile_image_works_on_a_real_cluster() {
    isolated(|world| {
        let binary = std::env::var_os("LAZARET_TEST_STATIC_BINARY").map(PathBuf::from);
        let binary = binary.expect("LAZARET_TEST_STATIC_BINARY to be set");
        check_on_a_cluster(world, |archive| image::from_dockerfile(world, &binary, archive));
    });
}

fn check_on_a_cluster(world: &World, write_image: impl FnOnce(&Path) -> Option<()>) {
    let Some(cluster) = Cluster::start(world, write_image) else { return };
    let api = keyed_api(world, "api.example.com");
    manifest::write_policy(world);
    cluster.kubectl(&format!("create secret generic keys --from-literal api={REAL_KEY}")).ok();

    admission::install(&cluster);
    gateway::install(&cluster);
    webhook::install(&cluster);
    sidecar::job_gets_the_key_swapped_and_no_other_way_out(&cluster, &api);
    sidecar::every_kind_passes_a_dry_run(&cluster);
    gateway::every_option_passes_a_dry_run(&cluster);
    gateway::service_account_names_the_task(&cluster);
    admission::only_confined_pods_are_admitted(&cluster);
    webhook::controllers_pods_run_confined(&cluster);
    webhook::debug_container_is_confined(&cluster);
    webhook::running_pods_policy_cannot_be_swapped(&cluster);
    webhook::later_webhooks_containers_are_confined_or_denied(&cluster);
    webhook::outage_blocks_only_pods_that_name_a_task(&cluster);
}
