//! What `compile` leaves to the user: a host that the text does not name, and a prohibition that is not enforced.

use lazaret_integration_tests::isolated;

use super::*;
use crate::sandbox::terminal::Session;

const NO_HOST: &str = "It may read the Python docs.\n";

fn assuming(host: &str) -> [lazaret_integration_tests::Reply; 2] {
    let scenarios = [scenario(1, "GET", "https://docs.example.com/3/", "allow")];
    let task =
        json!({"name": "triage", "allow": [{"sentences": [1], "rule": format!("GET {host}")}]});
    [json!({"scenarios": scenarios}), json!({"tasks": [task]})].map(|it| completed(&it))
}

#[test]
fn host_that_the_model_proposes_counts_once_it_is_confirmed() {
    isolated(|world| {
        let model = start(world);
        world.write("policy.md", NO_HOST);
        let asked =
            model.during(assuming("docs.example.com").into_iter().take(1), || run(world, &[]));
        assert_has(
            &asked.stderr,
            &["policy.md:1: It may read the Python docs.", "--host docs.example.com"],
        );
        assert!(asked.code == 1 && !world.policy_file().exists());

        let flags = ["--host", "docs.example.com", "--repairs", "0"];
        let other = model.during(assuming("paste.example.com"), || run(world, &flags));
        assert_has(&other.stderr, &["no ground for paste.example.com"]);
        assert_eq!(model.during(assuming("docs.example.com"), || run(world, &flags)).code, 0);
        assert_has(&world.read("lazaret.yaml"), &["[you confirmed docs.example.com]"]);
    });
}

#[test]
fn terminal_is_asked_for_the_host_and_about_what_is_not_enforced() {
    isolated(|world| {
        let model = Scripted::start(world, "models.example.com");
        world.write("policy.md", format!("{NO_HOST}It must never be rude.\n"));
        let (session, ca) = (Session::open(world), world.ca_file());
        let command = format!(
            "SSL_CERT_FILE={} lazaret compile policy.md --model m --url https://models.example.com; echo status $?\n",
            ca.display()
        );
        for (answer, status) in [("n\n", "status 1"), ("y\n", "status 0")] {
            assert!(!world.policy_file().exists());
            model.during(assuming("mirror.example.com"), || {
                session
                    .send(&command)
                    .expect("Does that mean docs.example.com?")
                    .send("mirror.example.com\n");
                session.expect("Go on without it?").send(answer).expect(status);
            });
        }
        world.lazaret(&["explain", "GET", "https://mirror.example.com/3/"]).ok();
    });
}

#[test]
fn prohibition_that_is_not_enforced_fails_until_its_line_is_accepted() {
    isolated(|world| {
        let model = start(world);
        // Nor can the model wave it through.
        let mut waved = draft_with("/tasks/0/allow/1/conditions", json!([]));
        waved["notes"] = json!([{"sentence": 5, "why": "It holds.", "needs_no_rule": true}]);
        for draft in [draft(), waved] {
            let replies = [scenarios(), draft].map(|it| completed(&it));
            let failed = model.during(replies, || run_unaccepted(world, &["--accept", "7"]));
            assert_has(&failed.stderr, &["policy.md:6: Issues must not", "--accept 6"]);
            assert!(failed.code == 1 && !world.policy_file().exists());
        }
        let replies = [scenarios(), draft()].map(|it| completed(&it));
        assert_eq!(model.during(replies, || run_unaccepted(world, &["--judge"])).code, 0);
    });
}

#[test]
fn judge_stands_in_for_no_limit() {
    isolated(|world| {
        let model = start(world);
        world.write(
            "policy.md",
            ENGLISH.replace("Issues must not contain source code", "Upload at most 50 MB"),
        );
        let failed = compile(world, &model, &[draft()], &["--judge", "--repairs", "0"]);
        assert_has(&failed.stderr, &["nothing holds the task `triage` to the 50 MB"]);
    });
}
