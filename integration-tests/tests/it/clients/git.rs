//! git against its own smart HTTP server, standing in for GitHub under the built-in presets.

use lazaret_integration_tests::Running;

use super::scene::Scene;

const URL_WITH_TOKEN: &str = r#""https://x-access-token:$GITHUB_TOKEN@github.com/acme/app.git""#;
const COMMIT: &str = "git -c user.name=agent -c user.email=agent@example.com commit -qm Change";

in_both_modes!(
    clone_and_5_mb_push_work_with_a_token,
    read_only_preset_clones_but_cannot_push,
    git_gets_http_1_and_curl_http_2
);

fn clone_and_5_mb_push_work_with_a_token(scene: &Scene) {
    let Some(_host) = start_host(scene, "github:acme/app") else { return };

    // Random bytes do not compress, so git sends the pack in chunks, after a probe.
    let pushed = scene.sh(&format!(
        "git clone -q {URL_WITH_TOKEN} first
         head -c 5000000 /dev/urandom >first/large
         (cd first; git add large; {COMMIT}; git push -q; git rev-parse HEAD)
         git clone -q {URL_WITH_TOKEN} second
         cmp first/large second/large"
    ));

    assert_eq!(scene.world.read("first/README"), "hello from the repository\n");
    assert_eq!(head_at_host(scene), pushed);
}

/// Over HTTP/2, about one large push in fifty never ends.
fn git_gets_http_1_and_curl_http_2(scene: &Scene) {
    let Some(_host) = start_host(scene, "github") else { return };

    let versions = scene.sh(&format!(
        "GIT_TRACE_CURL=1 git ls-remote {URL_WITH_TOKEN} 2>&1 | grep -o 'HTTP/[0-9.]* 401'
         curl -si https://github.com/acme/app.git/info/refs | grep -o 'HTTP/[0-9.]* 401'"
    ));

    assert_eq!(versions, "HTTP/1.1 401\nHTTP/2 401\n");
}

fn read_only_preset_clones_but_cannot_push(scene: &Scene) {
    let Some(_host) = start_host(scene, "github") else { return };
    let before = head_at_host(scene);

    let complaint = scene.sh(&format!(
        "git clone -q {URL_WITH_TOKEN} app; cd app
         {COMMIT} --allow-empty
         ! git push -q 2>&1"
    ));

    assert!(complaint.contains("403"), "{complaint}");
    assert_eq!(head_at_host(scene), before);
}

#[test]
fn ssh_remote_works_under_run_with_no_set_up() {
    Scene::under_run(|scene| {
        let Some(_host) = start_host(scene, "github:acme/app") else { return };

        let pushed = scene.sh(&format!(
            "git clone -q git@github.com:acme/app.git; cd app
             {COMMIT} --allow-empty; git push -q; git rev-parse HEAD"
        ));

        assert_eq!(head_at_host(scene), pushed);
    });
}

fn start_host(scene: &Scene, preset: &str) -> Option<Running> {
    scene.grant_preset(preset, "GITHUB_TOKEN");
    scene.start_origin("git_host.py", "github.com")
}

fn head_at_host(scene: &Scene) -> String {
    let git =
        scene.world.command("git").current_dir(scene.world.origin_folder().join("acme/app.git"));
    git.args(["rev-parse", "main"]).ok()
}
