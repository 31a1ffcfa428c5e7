//! The chart's ServiceMonitor, alerts and dashboard.

use lazaret_integration_tests::{World, isolated, tool};
use serde_json::{Value, json};

use super::chart::{every_option, object, render};
use super::manifest::{documents, named};
use super::{fixture, source};

fn objects(world: &World, values: &Value) -> Option<Vec<Value>> {
    Some(documents(&render(world, values)?.ok()))
}

fn rules(objects: &[Value]) -> &[Value] {
    let rules = &object(objects, "PrometheusRule", "edge-lazaret")["spec"]["groups"][0]["rules"];
    rules.as_array().unwrap()
}

fn dashboard_queries(objects: &[Value]) -> Vec<String> {
    let text = &object(objects, "ConfigMap", "edge-lazaret-dashboard")["data"]["lazaret.json"];
    let dashboard: Value = serde_json::from_str(text.as_str().unwrap()).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let targets = panels.flat_map(|panel| panel["targets"].as_array().unwrap());
    targets.map(|it| it["expr"].as_str().unwrap().replace("$__rate_interval", "5m")).collect()
}

fn write_rules(world: &World, rules: &[Value]) {
    world.write("rules.json", json!({"groups": [{"name": "all", "rules": rules}]}).to_string());
}

#[test]
fn each_alert_fires_for_its_cause_and_not_otherwise() {
    isolated(|world| {
        let Some(promtool) = tool("promtool") else { return };
        let Some(objects) = objects(world, &every_option()) else { return };
        write_rules(world, rules(&objects));
        let cases = fixture("alerts.yaml");
        for rule in rules(&objects) {
            assert!(cases.contains(&format!("alertname={}", rule["alert"])), "untested: {rule}");
        }
        world.write("cases.yaml", cases);

        world.command(&promtool).args(["check", "rules", "--lint-fatal", "rules.json"]).ok();
        world.command(&promtool).args(["test", "rules", "cases.yaml"]).ok();
    });
}

#[test]
fn alert_can_be_left_out() {
    isolated(|world| {
        let mut values = every_option();
        values["monitoring"]["alerts"]["without"] = json!(["LazaretDown"]);
        let Some(objects) = objects(world, &values) else { return };
        assert_eq!(rules(&objects)[0]["alert"], "LazaretReplicaNotReady");
    });
}

#[test]
fn every_query_parses_and_names_only_documented_metrics() {
    isolated(|world| {
        let Some(promtool) = tool("promtool") else { return };
        let Some(objects) = objects(world, &every_option()) else { return };
        let mut queries = dashboard_queries(&objects);
        let records = queries.iter().map(|query| json!({"record": "panel", "expr": query}));
        write_rules(world, &Vec::from_iter(records));
        let checked = world.command(promtool).args(["check", "rules", "--lint=none", "rules.json"]);
        assert!(checked.ok().contains(&format!("{} rules found", queries.len())));

        let manual = world.read(source("docs/gateway.md"));
        queries.extend(rules(&objects).iter().map(|rule| rule["expr"].as_str().unwrap().into()));
        let mut unknown = Vec::new();
        for query in queries.iter().filter(|query| !query.contains("apiserver_")) {
            let words = query.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let is_metric =
                |word: &&str| word.starts_with("lazaret_") || word.starts_with("process_");
            let metrics =
                Vec::from_iter(words.filter(is_metric).map(|it| it.trim_end_matches("_bucket")));
            assert!(!metrics.is_empty(), "{query}");
            unknown.extend(metrics.into_iter().filter(|it| !manual.contains(&format!("`{it}`"))));
        }
        assert_eq!(unknown, [""; 0]);
    });
}

#[test]
fn service_monitor_selects_the_gateways_metrics_alone() {
    isolated(|world| {
        let Some(objects) = objects(world, &every_option()) else { return };
        let monitor = object(&objects, "ServiceMonitor", "edge-lazaret");
        let wanted = monitor["spec"]["selector"]["matchLabels"].as_object().unwrap();
        let services = objects.iter().filter(|it| it["kind"] == "Service");
        let selected = services.filter(|it| {
            wanted.iter().all(|(name, value)| it["metadata"]["labels"][name] == *value)
        });
        let [service] = Vec::from_iter(selected).try_into().unwrap();

        let port = monitor["spec"]["endpoints"][0]["port"].as_str().unwrap();
        assert_eq!(named(&service["spec"]["ports"], port)["port"], 9090);
        assert_eq!(monitor["metadata"]["labels"]["release"], "prometheus");
    });
}

#[test]
fn webhook_alone_has_no_alert_about_a_gateway() {
    isolated(|world| {
        let mut values = every_option();
        (values["replicas"], values["autoscaling"]) = (json!(0), json!({"enabled": false}));
        let Some(objects) = objects(world, &values) else { return };
        let names = Vec::from_iter(rules(&objects).iter().map(|it| it["alert"].to_string()));
        assert!(!names.is_empty() && names.iter().all(|it| it.contains("Webhook")), "{names:?}");
    });
}
