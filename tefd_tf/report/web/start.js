// Shows the content that the file carries. A server would fetch it instead.

showReport(document.getElementById("report"), JSON.parse(document.getElementById("content").text));
