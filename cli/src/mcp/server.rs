//! The protocol's side: listing the tools, and answering their calls.

use relevo_core::{CardId, Error, Result};
use relevo_definitions::fields::Fields;
use relevo_protocol::client::{Client, runtime};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ErrorData,
    Implementation, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    Tool,
};
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler, ServiceExt};

use super::{assistant, attempt};

/// Who calls the tools.
#[derive(Clone, Copy)]
pub enum Audience {
    /// The agent that works on this card.
    Attempt(CardId),
    /// A person's own assistant.
    Assistant,
    /// An agent client that was started only to see whether it works. It gets no tools.
    Probe,
}

impl Audience {
    fn tools(self, client: &Client) -> Result<Vec<Tool>> {
        let offered = match self {
            Self::Attempt(card) => attempt::offered(client, card)?,
            Self::Assistant => assistant::offered(),
            Self::Probe => Vec::new(),
        };
        Ok(offered.into_iter().map(Tool::from).collect())
    }

    fn call(self, client: &Client, tool: &str, arguments: Fields) -> Result<String> {
        match self {
            Self::Attempt(card) => attempt::call(client, card, tool, arguments),
            Self::Assistant => assistant::call(client, tool, arguments),
            Self::Probe => Err(Error::invalid("there is no card")),
        }
    }
}

/// Serves on stdin and stdout until the other side closes them.
pub fn serve(client: &Client, audience: Audience) -> Result<()> {
    let server = ToolServer {
        client: client.clone(),
        audience,
        tools: audience.tools(client)?,
    };
    runtime()?.block_on(async {
        let session = server
            .serve(rmcp::transport::stdio())
            .await
            .map_err(|error| Error::invalid(format!("the MCP client did not connect: {error}")))?;
        if let Err(error) = session.waiting().await {
            tracing::warn!(%error, "the MCP session broke off");
        }
        Ok(())
    })
}

struct ToolServer {
    client: Client,
    audience: Audience,
    tools: Vec<Tool>,
}

impl ServerHandler for ToolServer {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools().build();
        let mut config = ServerConfig::new(capabilities);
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

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let client = self.client.clone();
        let audience = self.audience;
        let arguments = request.arguments.unwrap_or_default();
        // The client blocks, so it may not run on the runtime's one thread.
        let call = move || audience.call(&client, &request.name, arguments);
        let answer = tokio::task::spawn_blocking(call)
            .await
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        let result = match answer {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            // A refusal is a result rather than an error of the protocol, so that the model reads it.
            Err(error) => {
                let text = format!("{error}\n{}", error.hint().unwrap_or_default());
                CallToolResult::error(vec![ContentBlock::text(text.trim_end())])
            }
        };
        Ok(result.into())
    }
}
