//! The presets for models at a cloud, each bound to one region, project or resource.

use super::name::{Name, is_label};
use super::template::{Template, part};
use crate::error::Result;
use crate::params::stand_in;

pub(super) fn azure(name: &Name<'_>) -> Result<Template> {
    let resource = name.checked("resource", is_label)?.to_ascii_lowercase();
    Ok(Template::new(part!("azure-openai")).with("$RESOURCE", resource))
}

pub(super) fn bedrock(name: &Name<'_>) -> Result<Template> {
    in_region(part!("bedrock"), name)
}

pub(super) fn bedrock_api_key(name: &Name<'_>) -> Result<Template> {
    in_region(part!("bedrock-api-key"), name)
}

fn in_region(secrets: &str, name: &Name<'_>) -> Result<Template> {
    // With `s3` or `s3-us-west-2` in its place, the host would be somebody's bucket.
    let is_region = |text: &str| {
        let area = text.split_once('-').map_or("", |(area, _)| area);
        let is_area = !area.is_empty() && area.bytes().all(|byte| byte.is_ascii_alphabetic());
        is_label(text) && is_area && text.ends_with(|c: char| c.is_ascii_digit())
    };
    let region = name
        .checked("region", |text| is_region(text) || text == "REGION" || stand_in::is_in(text))?;
    let region = region.to_ascii_lowercase();
    let domain = if region.starts_with("eusc-") { "amazonaws.eu" } else { "amazonaws.com" };
    let template = Template::new(secrets).then(part!("bedrock.rules"));
    Ok(template.with("$REGION", region).with("$DOMAIN", domain))
}

pub(super) fn vertex(name: &Name<'_>) -> Result<Template> {
    if name.argument.is_none() {
        return Ok(Template::new(part!("vertex")));
    }
    let path = name.checked("project and location", |path| {
        path.split_once('/').is_some_and(|(a, b)| is_label(a) && is_label(b))
    })?;
    let path = path.to_ascii_lowercase();
    let (project, location) = path.split_once('/').unwrap_or_default();
    let api = match location {
        "global" => "aiplatform.googleapis.com".into(),
        "us" | "eu" => format!("aiplatform.{location}.rep.googleapis.com"),
        _ => format!("{location}-aiplatform.googleapis.com"),
    };
    let template = Template::new(part!("vertex.project")).with("$API", api);
    Ok(template.with("$PROJECT", project).with("$LOCATION", location))
}
