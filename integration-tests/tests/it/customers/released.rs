//! What version 0.1.0 has stored is read whole.

use super::*;

const STATE_KEY: &str = "0101010101010101010101010101010101010101010101010101010101010101\n";
/// Of the sandbox [`ID`] and the task `other`, until the year 2242.
const TOKEN: &str = "lzt1.MDEyMzQ1Njc4OWFiY2RlZiA4NTg5OTM0NTkyMDAwIG90aGVy.DRINfg2IQE96rpSvjqFIg2P_ZicglZuv9gv8CxzlZ9U";
const ID: &str = "0123456789abcdef";
const FLEET: &str = "70d3vep0fa6sh44w";
const REVOCATION: &str = r#"{"sandbox":"0123456789abcdef","time":"2026-12-20T10:00:00Z","until":"2242-01-01T00:00:00Z","why":"earlier"}"#;

fn refusal(replica: &Replica) -> Option<String> {
    let connect =
        format!("CONNECT {API}:443 HTTP/1.1\r\nProxy-Authorization: Bearer {TOKEN}\r\n\r\n");
    let mut wire = Wire::connect(replica.gateway.address);
    wire.send(connect);
    wire.response_head().reason().map(Into::into)
}

#[test]
fn token_revocation_and_usage_still_count() {
    isolated(|world| {
        let Some(_valkey) = world.valkey(&[]) else { return };
        prepare(world, "", "");
        world.write(world.state().join("state.key"), STATE_KEY);
        assert_eq!(refusal(&Replica::alone(world)), None);

        let key = |name: &str| format!("lazaret:{{{FLEET}}}:{name}");
        world.ask_valkey(6379, &["xadd", &key("revocations"), "*", "record", REVOCATION]);
        world.ask_valkey(
            6379,
            &["zadd", &key(&format!("sandbox:{ID}")), "70", "upload 00000000000000aa"],
        );
        let replica = Replica::of_fleet(world, "first");
        assert_eq!(refusal(&replica).as_deref(), Some("quarantined"));
        assert_eq!(replica.admin.get(&format!("/v1/sandboxes/{ID}"))["uploaded"], 70);

        world.write(world.state().join("revoked.jsonl"), format!("{REVOCATION}\n"));
        let gateway = Replica::alone(world);
        assert_eq!(refusal(&gateway).as_deref(), Some("quarantined"));
        assert_eq!(gateway.admin.get("/v1/revocations")["revocations"][0]["why"], "earlier");
    });
}
