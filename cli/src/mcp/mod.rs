//! `relevo mcp`: tools on stdio, for an attempt or for a person's assistant. Each call goes through the same API.

mod assistant;
mod tools;

use relevo_core::{Error, Result};
use rmcp::model::{Tool, *};
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler, ServiceExt};

use relevo_protocol::client::{Client, runtime};

#[derive(Clone)]
struct Board {
    client: Client,
    tools: Vec<Tool>,
}

pub fn serve(client: &Client, is_probe: bool) -> Result<()> {
    let tools = match &client.token {
        Some(token) => tools::offered(client, token)?,
        None if is_probe => Vec::new(),
        None => assistant::offered(),
    };
    let board = Board {
        client: client.clone(),
        tools,
    };
    runtime()?.block_on(async {
        let running = board
            .serve(rmcp::transport::stdio())
            .await
            .map_err(|error| Error::invalid(format!("the MCP client did not connect: {error}")))?;
        let _ = running.waiting().await;
        Ok(())
    })
}

impl ServerHandler for Board {
    fn get_info(&self) -> ServerConfig {
        let mut config = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        config.server_info = Implementation::new("relevo", env!("CARGO_PKG_VERSION"));
        config
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.clone()))
    }

    /// A refusal is a result rather than a protocol error, so that the model reads it.
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let client = self.client.clone();
        let is_assistant = client.token.is_none() && !self.tools.is_empty();
        let call = if is_assistant {
            assistant::call
        } else {
            tools::call
        };
        let call = move || {
            call(
                &client,
                &request.name,
                request.arguments.unwrap_or_default(),
            )
        };
        let result = match tokio::task::spawn_blocking(call)
            .await
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))?
        {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(
                format!("{error}\n{}", error.hint().unwrap_or_default()).trim_end(),
            )]),
        };
        Ok(result.into())
    }
}
