package v1

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

func (a api) registerExport(style *rest.Style) {
	rest.HandleDownload[exportLine](style, rest.Route{
		Pattern: "GET /orgs/{org}/export",
		ID:      "exportOrg",
		Tag:     "Orgs",
		Summary: "Export all of an org's data, without secrets",
		Needs:   rest.Payloads,
		Description: needsManage + " The response is JSON Lines. It is complete only if its last line has the kind end." +
			" It has audit entries only for a caller who may read them." +
			" The export is audited. If the org is already being exported, the response is 429.",
	}, a.exportOrg)
}

func (a api) exportOrg(ctx context.Context, caller *service.Caller, path *orgPath, _ *none) (*rest.Download, error) {
	export, err := a.Orgs.Export(ctx, caller, path.Org)
	if err != nil {
		return nil, err
	}
	send := func(ctx context.Context, w http.ResponseWriter) error { return SendExport(ctx, w, export) }
	return &rest.Download{Send: send}, nil
}

// SendExport writes an export as a response in JSON Lines. The console uses it too, so that there is one format.
// The caller must pass the result to [rest.AbortOnError].
func SendExport(ctx context.Context, w http.ResponseWriter, export *service.OrgExport) error {
	w.Header().Set("Content-Type", rest.LinesContentType)
	w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="org-%d.jsonl"`, export.Org.ID))
	// Without this header, nginx would copy the payloads to a temporary file.
	w.Header().Set("X-Accel-Buffering", "no")

	writer := rest.ProgressWriter{Response: w}
	err := export.Write(ctx, writer, newExportEncoder(export).encodePage)
	if err == nil {
		return nil
	}

	// The export has stopped for a reason that the caller may know, such as a revoked key. It is not the server's fault.
	code := hook.CodeOf(err)
	cause, isKnown := errors.AsType[*hook.Error](err)
	if isKnown && (code == hook.CodeUnauthenticated || code == hook.CodeNotFound) {
		_ = rest.Encode(writer, exportLine{Kind: "error", Code: code, Detail: cause.Detail()}) // The response is aborted anyway.
		return http.ErrAbortHandler
	}
	return err
}
